static float at(global const float *in, int index) {
    float value = in[index];
    return value * 2;
}

kernel void shift(global const float *in, global float *out, int by) {
    int i = get_global_id(0);
    float moved = at(in, i + by);
    out[i] = moved;
}
