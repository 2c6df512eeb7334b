kernel void make(global float *made, int step) {
    int i = get_global_id(0);
    made[i] = 1 + sin(i * 0.7f + step) / 8;
    if (step == 13 && i == 40)
        made[i] = 75; // made
}

kernel void scale(global const float *in, global float *out, float factor) {
    int i = get_global_id(0);
    out[i] = in[i] * factor; // scaled
}

kernel void decay(global const float *old, global const float *made, global float *new) {
    int i = get_global_id(0);
    float v = old[i];
    v = v * 0.95f + made[i];
    new[i] = v;
}

kernel void spread(global const float *old, global float *new, int step) {
    int i = get_global_id(0), n = get_global_size(0);
    float v = (old[(i + n - 1) % n] + 2 * old[i] + old[(i + 1) % n]) / 4;
    if (step == 9 && i == 40)
        v += 5000; // spread
    new[i] = v;
}

kernel void conduct(global const float *old, global float *new, int step) {
    int i = get_global_id(0), n = get_global_size(0);
    float own = old[i];
    float flow = old[(i + n - 1) % n] + old[(i + 1) % n] - 2 * own;
    if (step == 9 && i == 40)
        flow = 5000; // conducted
    new[i] = own + flow / 4;
}

kernel void count(global const float *made, global int *total) {
    atomic_add(total, (int)made[get_global_id(0)]);
}

kernel void paint(global const float *made, write_only image2d_t image) {
    int i = get_global_id(0);
    write_imagef(image, (int2)(i % 8, i / 8), (float4)(0, made[i], 0, 0));
}

kernel void sample(read_only image2d_t image, global float *out) {
    int i = get_global_id(0);
    out[i] = read_imagef(image, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE, (float2)(i % 8, i / 8)).y;
}

kernel void racy(global float *made) {
    made[0] = get_global_id(0);
}
