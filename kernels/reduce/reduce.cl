// Each work-group sums its part of the input. Every round halves the number of partial sums.
kernel void reduce(global const int *in, global int *sums, local int *partial) {
    size_t me = get_local_id(0);
    partial[me] = in[get_global_id(0)];
    for (size_t span = get_local_size(0) / 2; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            partial[me] += partial[me + span];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
