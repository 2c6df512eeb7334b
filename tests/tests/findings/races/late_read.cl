// Every group stores the same value, and may read that back. A neighbour's later read is no read-back.
kernel void test(global int *data, global int *flags) {
    int me = get_local_id(0), sum = 0;
    for (int round = 0; round < 5 + flags[me]; round++) {
        bool is_late = round == 4;
        if (is_late)
            barrier(CLK_GLOBAL_MEM_FENCE);
        if (me == 0 && !is_late)
            data[flags[me]] = 1; // race
#ifdef REPAIRED
        if (me == 0 && !is_late)
#else
        if (me == is_late && get_group_id(0) == 0)
#endif
            sum += data[flags[me + round]]; // race
    }
    data[1 + get_global_id(0) % 511] = sum > 100;
}
