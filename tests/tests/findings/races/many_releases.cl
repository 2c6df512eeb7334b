// The first work-item releases nothing, however many others do.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    if (i == 0) {
        data[0] = 1;
        return;
    }
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(flags);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (i == get_global_size(0) - 1)
        data[0] = 2;
}
