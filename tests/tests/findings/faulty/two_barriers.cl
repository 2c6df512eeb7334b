// --global 8 --local 8
kernel void wait(void) {
#ifdef REPAIRED
    if (get_group_id(0) % 2)
#else
    if (get_local_id(0) % 2)
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    else
        barrier(CLK_LOCAL_MEM_FENCE);
}
