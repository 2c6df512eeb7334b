// The last group to finish reads the results of all, which needs fences.
kernel void test(global int *data, global int *flags) {
    if (get_local_id(0) > 0)
        return;
    data[get_group_id(0)] = 1; // race
#ifdef REPAIRED
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
    if (atomic_inc(&flags[0]) == get_num_groups(0) - 1) {
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        for (int group = 0; group < get_num_groups(0); group++)
            flags[1] += data[group]; // race
    }
}
