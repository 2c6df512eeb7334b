// Two barriers are missing. The second race has the lower work-items.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    if (i > 40) data[i] = i; // race
    if (i > 41) flags[i] = data[i ^ 1]; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[i] = -i;
    flags[i] = data[i ^ 1];
}
