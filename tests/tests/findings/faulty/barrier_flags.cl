// --global 4 --local 4
kernel void sync(void) {
    bool has_written = get_local_id(0) == 0;
#ifdef REPAIRED
    has_written = get_group_id(0) == 0;
#endif
    barrier(has_written ? CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE);
}
