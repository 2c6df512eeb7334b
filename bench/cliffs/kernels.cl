// Ordinary kernels, each with one feature that an emulator's fast path is apt to lack.

static float settle(float x) {
    for (int round = 0; round < 48; round++)
        x = 0.3f + 0.4f * x * x;
    return x;
}

// The printf never fires.
kernel void warn(global const float *in, global float *out) {
    int i = get_global_id(0);
    out[i] = settle(in[i]);
    if (isnan(out[i]))
        printf("element %d came from %f\n", i, in[i]);
}

// The pointer's buffer differs between neighbours.
kernel void merge(global const float *even, global const float *odd, global float *out) {
    int i = get_global_id(0);
    global const float *source = i & 1 ? odd : even;
    out[i] = settle(source[i / 2]);
}

// Each group has two work-items.
kernel void pairs(global const float *in, global float *out) {
    out[get_global_id(0)] = settle(in[get_global_id(0)]) + get_local_id(0);
}

// The writes go to bit-reversed places, which no analysis can tell apart.
kernel void reorder(global const int *in, global int *out, int bits) {
    uint i = get_global_id(0), to = 0;
    for (int bit = 0; bit < bits; bit++)
        to = to << 1 | (i >> bit & 1);
    out[to] = in[i];
}

// One buffer is read in its first half, and updated through an index in its second.
kernel void in_place(global const int *in, global int *out) {
    int i = get_global_id(0), count = get_global_size(0);
    out[count + (i ^ (in[get_group_id(0)] & 63))] += out[i] + in[i];
}

// A group's work-items exchange values through global memory.
kernel void butterfly(global const int *in, global int *out) {
    int i = get_global_id(0);
    out[i] = in[i];
    for (int gap = 1; gap < get_local_size(0); gap *= 2) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (!(i & gap)) {
            int a = out[i], b = out[i + gap];
            out[i] = a + b;
            out[i + gap] = a - b;
        }
    }
}

// A few work-items stride through a large buffer, and update it in place.
kernel void stride(global const float *in, global float *out, int rounds) {
    for (int i = get_global_id(0); i < rounds * get_global_size(0); i += get_global_size(0))
        out[i] = 0.5f * out[i] + in[i];
}

// Many work-items write the same value to the same elements, which is no race.
kernel void mark(global const int *edges, global int *out) {
    out[edges[get_global_id(0)]] = 1;
}

#if __OPENCL_C_VERSION__ >= 200
kernel void prefix(global const int *in, global int *out) {
    out[get_global_id(0)] = work_group_scan_inclusive_add(in[get_global_id(0)]);
}

// The result is the same for any size of sub-group.
kernel void largest(global const float *in, global int *out) {
    float best = 0;
    for (int k = 0; k < 16; k++)
        best = fmax(best, in[k * get_global_size(0) + get_global_id(0)]);
    best = sub_group_reduce_max(best);
    if (get_sub_group_local_id() == 0)
        atomic_max(&out[get_group_id(0)], (int)(best * 1e6f));
}
#endif
