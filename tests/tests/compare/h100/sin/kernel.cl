kernel void row(global const float *x, global float *out) {
    size_t i = get_global_id(0);
    out[i] = sin(x[i]);
}
