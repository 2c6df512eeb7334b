// A sub-group's barrier does not order its neighbours.
kernel void test(global int *data, global int *flags) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = i; // race
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
#ifdef REPAIRED
    int distance = 1;
#else
    int distance = get_max_sub_group_size();
#endif
    if (i & distance)
        data[get_global_id(0)] = tile[i ^ distance]; // race
}
