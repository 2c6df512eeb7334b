// The last to count may write what all have read, if every one of them has released its read.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    int seen = data[0]; // race
#ifndef REPAIRED
    if (i != 217)
#endif
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_add(&flags[0], 1 + seen) == get_global_size(0) - 1) {
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        data[0] = 1; // race
    }
}
