// --global 8 --local 8
kernel void count(void) {
    local int bins[8];
#ifdef REPAIRED
    bins[get_local_id(0)] = 0;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[get_local_id(0) / 2]);
}
