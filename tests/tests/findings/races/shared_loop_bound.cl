// The race makes the group part at the barrier, which is not reported again.
kernel void test(global int *data, global int *flags) {
    local int rounds;
    if (get_local_id(0) == get_local_size(0) - 1)
        rounds = 3; // race
#ifdef REPAIRED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    int count = rounds; // race
    for (int round = 0; round < count; round++)
        barrier(CLK_LOCAL_MEM_FENCE);
}
