kernel void scale(global const float *x, global float *y) {
    int i = get_global_id(0);
    float value = x[i] * 0.5f;
    y[i] = value;
}

kernel void overrun(global int *out, int shift) {
    int i = get_global_id(0);
    int target = i++ + shift;
    out[target] = i;
}

kernel void spin(global int *out) {
    int i = get_global_id(0);
    uint turns = 0;
    if (i == 70)
        printf("item %d spins\n", i);
    while (i == 70) turns++;
    out[i] = turns;
}

kernel void count(global uint *out, uint turns) {
    uint sum = 0;
    for (uint turn = 0; turn < turns; turn++) {
        sum += turn;
        out[turn % 4] = sum;
    }
    out[4] = sum;
}

kernel void race(global int *out) {
    local int cells[4];
    int i = get_local_id(0);
    cells[i] = i;
    out[i] = cells[0];
}

kernel void diverge(global int *out) {
    if (get_local_id(0) < 2)
        barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = 1;
}

kernel void picture(read_only image2d_t image, sampler_t sampler, global float4 *out) {
    out[0] = read_imagef(image, sampler, (float2)(0.5f, 0.5f));
}

kernel void collide(global int *out) {
    int group = get_group_id(0);
    if (get_local_id(0) == 1)
        out[0] = group;
}

kernel void queue_up(global int *order, global int *length) {
    int i = get_global_id(0);
    order[atomic_inc(length)] = i;
    order[atomic_inc(length)] = i;
}
