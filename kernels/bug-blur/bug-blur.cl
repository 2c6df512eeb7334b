// Averages each value with its two neighbours; at either end, the value itself stands in.
// There is a bug, which `clstep run` finds.
kernel void blur(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    float left = in[max(i - 1, 0)];
    float right = in[min(i + 1, n)];
    out[i] = (left + in[i] + right) / 3.0f;
}
