// Two work-items that share none of their locks are not ordered, however many they take.
kernel void test(global int *data, global int *flags) {
    if (get_local_id(0) > 0 || get_group_id(0) > 1)
        return;
    int me = get_group_id(0);
    if (me == 0)
        data[511] = 1; // race
#ifdef REPAIRED
    int first = 199 * me;
#else
    int first = 200 * me;
#endif
    for (int lock = first; lock < first + 200; lock++) {
        while (atomic_cmpxchg(&flags[lock], 0, 1)) {}
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        data[lock]++;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_xchg(&flags[lock], 0);
    }
    if (me == 1)
        data[511] = 2; // race
}
