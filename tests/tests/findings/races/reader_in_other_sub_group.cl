// A sub-group's barrier does not order the reads of the other sub-groups.
kernel void test(global int *data, global int *flags) {
    int own = get_local_id(0);
    global int *cell = &data[get_group_id(0)];
#ifdef REPAIRED
    if (own < 32)
#endif
        flags[get_global_id(0)] = *cell; // race
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    if (own == 3)
        *cell = 1; // race
}
