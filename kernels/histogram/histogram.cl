// Counts bytes by their top three bits. A group counts in local memory, then adds its counts once.
#define BINS 8

kernel void histogram(global const uchar *bytes, global int *counts) {
    local int bins[BINS];
    size_t me = get_local_id(0);
    if (me < BINS)
        bins[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[bytes[get_global_id(0)] >> 5]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < BINS)
        atomic_add(&counts[me], bins[me]);
}
