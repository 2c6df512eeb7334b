// Run with no local size. `fixed` kernels need their partner in the same group; the others make sure.
kernel void fixed_mirror(global int *data) {
    size_t i = get_global_id(0);
    int other = data[get_global_size(0) - 1 - i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] = other;
}

kernel void fixed_pairs(global int *data) {
    size_t i = get_global_id(0);
    data[i] = i;
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[64 + i] = data[i ^ 1];
}

kernel void fixed_one_group(global int *data) {
    size_t i = get_local_id(0);
    int other = data[get_local_size(0) - 1 - i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] = other;
}

kernel void mirror_in_group(global int *data) {
    size_t i = get_global_id(0), own = get_local_id(0);
    int other = data[i - own + get_local_size(0) - 1 - own];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] = other;
}

kernel void guarded_neighbour(global int *data) {
    size_t i = get_global_id(0);
    int before = 0;
    if (get_local_id(0) > 0)
        before = data[i - 1];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] += before;
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void required_size(global int *data) {
    size_t i = get_global_id(0);
    int other = data[63 - i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] = other;
}

kernel void leader_kept_in_memory(global int *data) {
    size_t i = get_global_id(0);
    data[64 + i] = i - get_local_id(0);
    data[i] = i;
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[64 + i] = data[data[64 + i]];
}

kernel void only_as_one_group(global int *data) {
    size_t i = get_local_id(0);
    if (get_local_size(0) != get_global_size(0))
        return;
    data[i] = i;
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[64 + i] = data[i ^ 1];
}
