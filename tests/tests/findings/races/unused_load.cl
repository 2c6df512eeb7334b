// A load may be put off past a barrier that lacks its flag, unless its value was needed.
kernel void test(global int *data, global int *flags) {
    local int tile[64];
    int i = get_global_id(0), own = get_local_id(0);
    int next = 2 * data[i ^ 1] + 1; // race
#ifdef REPAIRED
    tile[own] = next;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    data[i] = next + own; // race
}
