// A fence orders the accesses of its own work-item alone.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    data[i] = i; // race
#ifndef REPAIRED
    if (get_local_id(0) == 5)
#endif
        write_mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    flags[i] = data[i ^ 1]; // race
}
