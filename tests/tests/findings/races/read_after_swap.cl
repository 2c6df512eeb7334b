// A sum by compare-and-swap is read before all groups have added to it. Only the first load is a seed.
kernel void test(global int *data, global int *flags) {
    int seen;
    do {
        seen = flags[0];
    } while (atomic_cmpxchg(flags, seen, seen + 1) != seen); // race
    barrier(CLK_GLOBAL_MEM_FENCE);
#ifndef REPAIRED
    data[get_global_id(0)] = flags[0]; // race
#endif
}
