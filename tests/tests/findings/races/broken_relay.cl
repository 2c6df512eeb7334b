// Each work-item hears from the one before it, but one passes the word on without a fence.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    if (i == 0)
        data[0] = 7; // race
    else
        atomic_or(&flags[i - 1], 0);
#ifndef REPAIRED
    if (i != 400)
#endif
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(&flags[i], 1);
    if (i > 0)
        data[i] = data[0]; // race
}
