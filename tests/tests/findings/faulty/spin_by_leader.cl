// --global 8 --local 8 --arg arrived=zeros:1
int peek(global int *counter) { return atomic_add(counter, 0); }

kernel void meet(global int *arrived) {
    local int seen;
    int wanted = 2;
#ifdef REPAIRED
    wanted = get_num_groups(0);
#endif
    if (get_local_id(0) == 0)
        atomic_inc(arrived);
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0)
            seen = peek(arrived);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (seen < wanted);
}
