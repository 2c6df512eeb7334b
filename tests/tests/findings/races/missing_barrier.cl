// Each work-item reads its neighbour's element.
kernel void test(global int *data, global int *flags) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = i; // race
#ifdef REPAIRED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (tile[max(i - 1, 0)] < 0) // race
        data[get_global_id(0)] = 1;
}
