kernel void row(global int *out) {
    volatile local int part[32];
    int me = get_local_id(0);
    part[me] = me;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int span = 16; span > 0; span /= 2)
        if (me < span)
            part[me] += part[me + span];
    if (me == 0)
        out[0] = part[0];
}
