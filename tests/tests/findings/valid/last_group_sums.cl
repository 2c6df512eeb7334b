// --global 512 --local 64 --arg parts=uninit:512 --arg done=zeros:1 --arg total=zeros:1
kernel void sum(volatile global int *parts, global uint *done, global int *total) {
    local bool is_last;
    parts[get_global_id(0)] = 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        is_last = atomic_inc(done) == get_num_groups(0) - 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (is_last) {
        for (int i = get_local_id(0); i < get_global_size(0); i += get_local_size(0))
            atomic_add(total, parts[i]);
        if (get_local_id(0) == 0)
            *done = 0;
    }
}
