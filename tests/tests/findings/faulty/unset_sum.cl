// --global 2 --arg in=range:4 --arg out=zeros:2
kernel void total(global const float *in, global float *out) {
    float sum;
#ifdef REPAIRED
    sum = 0;
#endif
    for (int i = 0; i < 4; i++)
        sum += in[i];
    out[get_global_id(0)] = sum;
}
