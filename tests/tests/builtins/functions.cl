#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void vectors(global int *numbers, global half *halves) {
    vstore3(vload3(1, numbers) * 10, 0, numbers + 1);
    vstorea_half3_rtp((float3)(1.0001f, -1.0001f, 1e6f), 1, halves);
    vstore_half_rtz(1e6, 0, halves);
    printf("%v2hlg %g\n", vload_half2(2, halves), vload_half(6, halves));
}

kernel void copies(global const int *in, global int *out) {
    local int tile[4];
    event_t event = async_work_group_strided_copy(tile, in, 4, 2, 0);
    wait_group_events(1, &event);
    tile[get_local_id(0)] += 100;
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_strided_copy(out, tile, 3, 3, 0);
    wait_group_events(1, &event);
}

kernel void atomics(global int *ints, global ulong *longs) {
    int i = get_global_id(0);
    atomic_inc(&ints[0]);
    atomic_min(&ints[1], -i);
    atomic_max((global uint *)&ints[2], -i);
    atomic_cmpxchg(&ints[3], 0, 7);
    atom_add(&longs[0], 1ul << 33);
    atom_or(&longs[1], 1ul << i);
}

kernel void c11_atomics(global int *out) {
    global atomic_int *counter = (global atomic_int *)out;
    int seen = atomic_load_explicit(counter, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(counter, &seen, seen + 3))
        ;
    atomic_fetch_sub_explicit(counter + 1, 2, memory_order_acq_rel, memory_scope_device);
}

kernel void work_groups(global int4 *out) {
    int i = get_local_linear_id();
    out[get_global_linear_id()] = (int4)(work_group_scan_exclusive_add(i + 1), work_group_reduce_min(-i),
                                         work_group_broadcast(i, 0, 1), work_group_any(i == 3));
}

kernel void sub_groups(void) {
    uint i = get_sub_group_local_id();
    float sum = sub_group_scan_inclusive_add(0.5f);
    int second = sub_group_broadcast((int)get_local_id(0), 1);
    if (i == get_sub_group_size() - 1)
        printf("%u of %u: %u %g %d\n", get_sub_group_id(), get_num_sub_groups(), i, sum, second);
}

void name_space(int *pointer) {
    printf("%d%d%d ", to_global(pointer) != 0, to_local(pointer) != 0, to_private(pointer) != 0);
}

kernel void spaces(global int *buffer) {
    local int shared;
    int own;
    name_space(buffer);
    name_space(&shared);
    name_space(&own);
}

kernel void images(read_only image2d_t in, write_only image2d_t out) {
    const sampler_t smooth = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
    float4 color = read_imagef(in, smooth, (float2)(1.0f, 1.0f));
    printf("%v2hld %v4hlg\n", get_image_dim(in), color);
    write_imagef(out, (int2)(1, 0), color * 2);
}

kernel void unused_lanes(global float *out) {
    float4 v;
    v.xy = (float2)(0, out[0]);
    out[0] = sin(v).x + exp(v).y + shuffle(v, (uint2)(1, 3)).x + select(v, 4.0f, (int4)(-1)).w;
}

kernel void math(global const float *in, global float8 *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = (float8)(sin(x * x * x), tan(x), exp(x), log(x), pow(x, 1.5f), tanh(x),
                                     atan2(x, 3), erf(x));
}
