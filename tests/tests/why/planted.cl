// Each kernel has one planted bug, on the line that its mark names. The comment above it gives the
// words after `clstep why`.

typedef struct { float2 at; float weight; int hits[3]; } Sample;

// out[37] --global 64 --arg in=random:64:1:2 --arg out=zeros:64
kernel void rare_branch(global const float *in, global float *out) {
    int i = get_global_id(0);
    float v = in[i] * 2;
    if (i == 37)
        v *= 50; // rare_branch
    out[i] = v + 100;
}

// out[5] --global 64 --arg in=random:64:1:2 --arg out=zeros:64
kernel void small_operand_stands_out(global const float *in, global float *out) {
    int i = get_global_id(0);
    float large = 1000 + in[i];
    float small = i == 5 ? 40 : in[63 - i]; // small_operand_stands_out
    out[i] = large + small;
}

// out[9] --global 32 --arg in=random:32:1:2 --arg out=zeros:32
kernel void skipped_assignment(global const int *in, global int *out) {
    int i = get_global_id(0), scale = 0; // skipped_assignment
    if (i != 9)
        scale = 3;
    out[i] = (in[i] + 7) * scale;
}

float inverse(float x) {
    return 1 / x; // infinity_in_a_function
}

// out --global 16 --arg out=zeros:16
kernel void infinity_in_a_function(global float *out) {
    int i = get_global_id(0);
    float harmless = 1 / (float)(i - 7), shifted = inverse(i - 7);
    out[i] = fmin(harmless, 1.0f) + shifted - shifted;
}

// out[2] --global 256 --local 64 --arg in=random:256:1:2 --arg out=zeros:4
kernel void tree(global const float *in, global float *out) {
    local float sums[64];
    int me = get_local_id(0), i = get_global_id(0);
    float mine = in[i];
    if (i == 128 + 21)
        mine = 20; // tree
    sums[me] = mine;
    for (int span = 32; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            sums[me] += sums[me + span];
    }
    if (me == 0)
        out[get_group_id(0)] = sums[0];
}

// c[165] --global 32,32 --local 8,8 --arg a=random:1024:-1:1 --arg b=random:1024:-1:1 --arg c=zeros:1024
kernel void tiles(global const float *a, global const float *b, global float *c) {
    local float rows[8][8], columns[8][8];
    int x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
    float sum = 0;
    for (int t = 0; t < 32; t += 8) {
        rows[ly][lx] = a[y * 32 + t + lx];
        if (y == 5 && t + lx == 19)
            rows[ly][lx] = 300; // tiles
        columns[ly][lx] = b[(t + ly) * 32 + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 8; k++)
            sum = mad(rows[ly][k], columns[k][lx], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * 32 + x] = sum;
}

// out[3] --global 8 --arg in=random:800:0:100 --arg out=zeros:8
kernel void maximum(global const int *in, global int *out) {
    int i = get_global_id(0), best = -1;
    for (int k = 0; k < 100; k++) {
        int v = in[i * 100 + k];
        if (i == 3 && k == 41)
            v += 500; // maximum
        best = max(best, v);
    }
    out[i] = best;
}

// total[0] --global 512 --local 32 --arg in=random:512:0:10 --arg total=zeros:1
kernel void atomic_sum(global const int *in, global int *total) {
    int i = get_global_id(0), v = in[i];
    if (i == 301)
        v <<= 8, v++; // atomic_sum
    atomic_add(total, v);
}

// total[0] --global 256 --local 32 --arg in=random:256:0:1 --arg total=zeros:1
kernel void float_sum_by_exchange(global const float *in, volatile global float *total) {
    int i = get_global_id(0);
    float v = i == 77 ? 30 : in[i]; // float_sum_by_exchange
    union { uint bits; float number; } seen, next;
    do {
        seen.number = *total;
        next.number = seen.number + v;
    } while (atomic_cmpxchg((volatile global uint *)total, seen.bits, next.bits) != seen.bits);
}

// bins[1] --global 128 --local 64 --arg in=random:128:1:5 --arg bins=zeros:2
kernel void local_atomics(global const uint *in, global uint *bins) {
    local uint count;
    int i = get_global_id(0);
    if (get_local_id(0) == 0)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint v = i == 90 ? 900 : in[i]; // local_atomics
    atomic_add(&count, v);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        bins[get_group_id(0)] = count;
}

// out[70] --global 128 --local 64 --arg in=random:128:1:2 --arg out=zeros:128
kernel void collectives(global const float *in, global float *out) {
    int i = get_global_id(0);
    float v = in[i];
    if (i == 99)
        v = -70; // collectives
    float total = work_group_reduce_add(v * 2);
    out[i] = sub_group_broadcast(total, 1) / 64;
}

// out[12] --global 32 --arg in=random:32:1:2 --arg out=zeros:32
kernel void wrong_index(global const float *in, global float *out) {
    int i = get_global_id(0), j = 31 - i;
    if (i == 12)
        j = 0; // wrong_index
    out[i] = in[j];
}

// out[31] --global 32 --arg in=random:32:1:2 --arg out=zeros:32
kernel void out_of_bounds(global const float *in, global float *out) {
    int i = get_global_id(0);
    int next = i + 1; // out_of_bounds
    out[i] = in[i] * 100 + in[next];
}

Sample heavier(Sample sample, int i) {
    sample.hits[1] = i == 6 ? -4000 : i % 3; // structs
    return sample;
}

// out[6] --global 32 --arg in=zeros:32 --arg out=zeros:32
kernel void structs(global const Sample *in, global Sample *out) {
    int i = get_global_id(0);
    Sample all[2] = {in[i], heavier(in[i], i)};
    out[i] = all[1];
}

// out[4].z --global 32 --arg in=random:32:1:2 --arg out=zeros:32
kernel void lanes(global const float4 *in, global float4 *out) {
    int i = get_global_id(0);
    float4 v = in[i];
    v.x = sqrt(3.5f - i % 8); // lanes
    v.y = 2;
    out[i] = v.wzxy * 2;
}

// ((global float *)bytes)[11] --global 32 --arg in=random:32:1:2 --arg bytes=zeros:128
kernel void casts(global const float *in, global uchar *bytes) {
    int i = get_global_id(0);
    half scaled[1];
    vstore_half(in[i] * (i == 11 ? 1e6f : 1), 0, scaled); // casts
    *(global float *)(bytes + 4 * i) = vload_half(0, scaled) + 1;
}

// out[40] --global 64 --local 32 --arg in=random:64:1:2 --arg out=zeros:64
kernel void async_copies(global const float *in, global float *out) {
    local float staged[32];
    int me = get_local_id(0), first = get_group_id(0) * 32;
    staged[me] = in[first + me] + (first + me == 40 ? 90 : 0); // async_copies
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(out + first, staged, 32, 0);
    wait_group_events(1, &done);
}

// out[5,6] --global 16,16 --arg out={image=[16,16],format="bgra:unorm_int8"}
kernel void pixels(write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 colour = (float4)(0.1f, 0.2f, 0.3f, 1);
    if (at.x == 5 && at.y == 6)
        colour.x = 0.9f; // pixels
    write_imagef(out, at, colour);
}

// out[20] --global 32 --arg in=random:32:0:100 --arg out=zeros:32
kernel void through_a_condition(global const int *in, global int *out) {
    int i = get_global_id(0), level = in[i], alarm = 0;
    if (i == 20)
        level -= 100000; // through_a_condition
    switch (level < 0 ? 2 : 0) {
    case 2:
        alarm = 1;
    }
    out[i] = alarm;
}

// out[3] --global 4 --local 1 --arg out=zeros:4 --arg turn=zeros:1
kernel void between_groups(global float *out, global atomic_int *turn) {
    int i = get_global_id(0);
    while (atomic_load(turn) != i) {}
    float own = log(i - 1.0f + (i == 0) * 2); // between_groups
    out[i] = i == 0 ? own : own + out[i - 1];
    atomic_store(turn, i + 1);
}

#define SCALED_ONCE(x) (get_global_id(0) == 21 ? (x) * 200 : (x))

// out[21] --global 32 --arg in=random:32:1:2 --arg out=zeros:32
kernel void in_a_macro(global const float *in, global float *out) {
    float v = SCALED_ONCE(in[get_global_id(0)]); // in_a_macro
    out[get_global_id(0)] = v;
}

// out[17] --global 64 --arg in=random:64:0:1000 --arg out=zeros:64
kernel void plain_arithmetic(global const int *in, global int *out) {
    int i = get_global_id(0), a = in[i];
    int b = a + (i == 17) * 1000000; // plain_arithmetic
    out[i] = b / 2 + a;
}

// out[9] --global 32 --arg in=random:512:-1:1 --arg out=zeros:32
kernel void one_term(global const float *in, global float *out) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 16; k++) {
        float x = in[16 * i + k];
        sum += x * (i == 9 && k == 5 ? 9000 : 1); // one_term
    }
    out[i] = sum;
}
