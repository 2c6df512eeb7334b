// Valid kernels that a compiler turns into code which looks faulty. With FAULTY, they are.
typedef struct { char tag; int value; } Padded;

kernel void three_lanes(global int *out) {
    ((global float3 *)out)[get_global_id(0)] = (float3)(get_global_id(0), 1, 2);
}

kernel void one_lane_each(global int *out) {
    global int4 *shared = (global int4 *)out;
    if (get_global_id(0) == 0) shared->x = 1;
    if (get_global_id(0) == 1) shared->y = 2;
#ifdef FAULTY
    if (get_global_id(0) == 2) out[9] = shared->y;
#else
    if (get_global_id(0) == 2) out[9] = shared->z;
#endif
}

kernel void padding(global int *out) {
    local Padded own[8];
    int id = get_local_id(0);
    own[id].tag = id;
    own[id].value = id;
    barrier(CLK_LOCAL_MEM_FENCE);
    ((global Padded *)out)[id] = own[7 - id];
}

kernel void chosen_load(global int *out) {
    local int first[1];
    int id = get_local_id(0);
    if (id == out[40]) first[0] = out[41];
#ifdef FAULTY
    out[id] = id == out[42] + 1 ? first[0] : 7;
#else
    out[id] = id == out[42] ? first[0] : 7;
#endif
}

kernel void load_in_loop(global int *out) {
    local int first[1];
    int id = get_local_id(0), sum = 0;
    if (id == out[40]) first[0] = out[41];
    for (int k = 0; k < out[43] + 5; k++)
#ifdef FAULTY
        if (id + k == out[42] + 1) sum += 1000 / (first[0] + 1);
#else
        if (id + k == out[42]) sum += 1000 / (first[0] + 1);
#endif
    out[id] = sum;
}

kernel void unwritten_array(global int *out) {
    int id = get_global_id(0), values[4];
    for (int k = 0; k < id % 4; k++) values[k] = k;
    out[id] = id % 4 > 2 ? values[2] : 5;
}

kernel void guarded_arithmetic(global int *out) {
    int id = get_global_id(0), large = id << 28 | out[40];
    float huge = large * 1e9f;
    out[id] = (large < 1000 ? large * 1000 : 0) + (huge < 100 ? (int)huge : 1);
}

kernel void counter_of_all_groups(global int *out) {
    atomic_inc(out);
}

kernel void last_group(global int *out) {
    if (get_local_id(0) > 0) return;
    out[2 + get_group_id(0)] = 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(out) < get_num_groups(0) - 1) return;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[1] = out[2] + out[3];
}
