// Since OpenCL C 2.0 a barrier releases to its own group, and no further.
kernel void test(global int *data, global int *flags) {
    data[get_global_id(0)] = 1; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) > 0)
        return;
#ifdef REPAIRED
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
#endif
    if (atomic_inc(&flags[0]) == get_num_groups(0) - 1) {
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
        for (int i = 0; i < get_global_size(0); i++)
            flags[1] += data[i]; // race
    }
}
