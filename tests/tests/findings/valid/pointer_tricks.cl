// --global 512 --local 16 --arg in=range:512 --arg out=zeros:512
typedef struct __attribute__((packed)) { uchar tag; uint value; } Packed;
typedef struct { int head[2]; int tail[2]; } Halves;

kernel void tricks(global const int *in, global int *out) {
    int i = get_global_id(0), sum = 0, values[4] = {1, 2, 3, 4};
    for (int *p = values; p != &values[4]; p++)
        sum += *p;
    global const int *one_based = in - 1, *far = in + 100000;
    sum += one_based[i + 1] + far[i - 100000] + (&values[4])[-1] + (far - in);
    sum += ((global const Packed *)in)[i % 9].value + vload4(0, in + i % 5).w;
    sum += *(global const int *)(((size_t)in + 19) & ~(size_t)15);

    local int tile[4][4];
    ((local int *)tile)[get_local_id(0)] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += (&tile[0][0])[15 - get_local_id(0)] + vload8(0, tile[1]).s7 + ((local int4 *)tile)[3].w;

    Halves halves = {{1, 2}, {3, 4}};
    sum += ((int *)&halves)[i % 4] + "abc"[3];
    global const int *either = i % 2 ? in : out;
    out[i] = sum + either[i] + (i + 1 < 512 && in[i + 1]) + (i > 0 ? in[i - 1] / i : 0);
}
