// The running sum of one work-group's values. Each round adds what lies twice as far to the left.
kernel void scan(global int *values, local int *sums) {
    size_t me = get_local_id(0);
    sums[me] = values[me];
    for (size_t distance = 1; distance < get_local_size(0); distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int left = me >= distance ? sums[me - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += left;
    }
    values[me] = sums[me];
}
