// A flag in global memory orders local memory only through fences that name both.
kernel void test(global int *data, global int *flags) {
    local int message;
#ifdef REPAIRED
    cl_mem_fence_flags spaces = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE;
#else
    cl_mem_fence_flags spaces = CLK_GLOBAL_MEM_FENCE;
#endif
    global int *flag = &flags[get_group_id(0)];
    if (get_local_id(0) == 0) {
        message = 7; // race
        mem_fence(spaces);
        atomic_xchg(flag, 1);
    } else if (get_local_id(0) == 40 && atomic_or(flag, 0)) {
        mem_fence(spaces);
        data[get_group_id(0)] = message; // race
    }
}
