// A counter is used before it is surely zero.
kernel void test(global int *data, global int *flags) {
    local int count;
    if (get_local_id(0) == 0)
        count = 0; // race
#ifdef REPAIRED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    atomic_inc(&count); // race
}
