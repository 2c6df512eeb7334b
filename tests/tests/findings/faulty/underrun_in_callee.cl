// --global 8 --arg in=range:8 --arg out=zeros:8
float left_of(global const float *row, int i) {
#ifdef REPAIRED
    i = max(i, 1);
#endif
    return row[i - 1];
}

kernel void slope(global const float *in, global float *out) {
    int i = get_global_id(0);
    out[i] = in[i] - left_of(in, i);
}
