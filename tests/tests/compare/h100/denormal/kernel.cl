kernel void row(global const float *a, global const float *b, global const float *c, global float *out) {
    size_t i = get_global_id(0);
    out[i] = a[i] * 1e-39f;
}
