// --global 64 --local 16 --arg in=range:60 --arg out=zeros:64 --arg n=60
kernel void scale(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
#ifdef REPAIRED
    if (i < n)
#endif
        out[i] = 2 * in[i];
}
