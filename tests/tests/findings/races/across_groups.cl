// No barrier holds two groups.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    data[i] = i; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
#ifdef REPAIRED
    if (get_local_id(0) > 0)
#else
    if (i > 0)
#endif
        flags[i] = data[i - 1]; // race
}
