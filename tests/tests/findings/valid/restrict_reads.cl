// --global 512 --local 64 --arg a=range:1024 --arg b={alias="a"} --arg out={alias="a"}
typedef struct { global int *to; } Sink;

kernel void square(global const int *restrict a, global const int *restrict b, global int *restrict out) {
    int i = get_global_id(0);
    Sink sink = {out};
    out[512 + i] = a[i] * b[i];
    sink.to[512 + i] += a == b;
}
