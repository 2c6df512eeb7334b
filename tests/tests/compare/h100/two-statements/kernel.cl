kernel void row(global const float *a, global const float *b, global const float *c, global float *out) {
    size_t i = get_global_id(0);
    float product = a[i] * b[i];
    out[i] = product - c[i];
}
