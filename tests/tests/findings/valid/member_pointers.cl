// --global 512 --local 64 --arg words=range:64 --arg out=zeros:512
typedef struct { int id; int bins[4]; int total; } Histogram;
typedef struct { int length; int data[2]; } Message;
typedef struct { float rows[2][2]; uchar name[4]; union { uint word[1]; uchar bytes[8]; }; } Mixed;

int sum(const int *values, int count) {
    int total = 0;
    for (const int *end = values + count; values != end; values++)
        total += *values;
    return total;
}

Histogram *owner(int *bins) { return (Histogram *)((char *)bins - sizeof(int)); }

void wipe(void *start, int size) {
    while (size--)
        ((char *)start)[size] = 0;
}

int *larger(int *a, int *b) { return *a > *b ? a : b; }

kernel void members(global int *words, global int *out) {
    int i = get_global_id(0), plain[8] = {0}, result = 0;
    Histogram h = {1, {2, 3, 4, 5}, 6};
    result += sum(h.bins, 4) + sum(plain, 8) + sum((int *)&h, 6) + owner(h.bins)->total;
    int *either = h.bins;
    if (i % 2)
        either = plain + 4;
    result += either[3] + (h.bins + 4)[-1] + vload4(0, h.bins).w;

    global int *data = ((global Message *)words)->data;
    result += data[40];

    Mixed mixed;
    wipe(mixed.rows, sizeof mixed);
    float *flat = mixed.rows[0];
    uint *word = mixed.word;
    result += flat[3] + word[1] + *(uint *)mixed.name;

    // Each variable is alive whenever a pointer to it is used.
    int *kept = &result;
    for (int k = 0; k < 2; k++) {
        int inner = k;
        kept = larger(&inner, &h.id);
        result += *kept + sum(kept, 1) + ({ int copy = *kept; *larger(&copy, kept); });
    }
    out[i] = result;
}
