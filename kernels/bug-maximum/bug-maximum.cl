// The largest value of each work-group, for any size of group.
// There is a bug that breaks no rule, so no check finds it: use `clstep debug`.
kernel void maximum(global const int *in, global int *out, local int *best) {
    int me = get_local_id(0);
    best[me] = in[get_global_id(0)];
    for (int span = get_local_size(0) / 2; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            best[me] = max(best[me], best[me + span]);
    }
    if (me == 0)
        out[get_group_id(0)] = best[0];
}
