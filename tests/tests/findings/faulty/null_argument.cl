// --global 4 --arg bias=null --arg out=zeros:4
kernel void add_bias(global const float *bias, global float *out) {
    int i = get_global_id(0);
#ifdef REPAIRED
    if (bias)
#endif
        out[i] += bias[i];
}
