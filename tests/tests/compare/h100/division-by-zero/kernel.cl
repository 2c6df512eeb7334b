kernel void row(global int *out, int a, int b) {
    out[0] = a / b;
}
