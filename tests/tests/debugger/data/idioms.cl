#define INSIDE(v) ((v) > 2 && (v) < 5)

kernel void idioms(global const int *in, global int *out) {
    int i = get_global_id(0), unset[2], sum = 0;
    int2 pair = 0;
    for (int round = 0; round < 4; round++)
        sum += round * i;
    out[i] = sum + pair.x;
}
