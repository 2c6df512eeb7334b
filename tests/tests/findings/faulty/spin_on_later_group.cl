// --global 8 --local 4 --threads 2 --arg flags=zeros:2 --arg attempts=zeros:2
kernel void relay(volatile global int *flags, global int *attempts) {
    int group = get_group_id(0), count = 0;
#ifdef REPAIRED
    int waiter = 1;
#else
    int waiter = 0;
#endif
    if (get_local_id(0) == 0) {
        while (group == waiter && atomic_or(&flags[1 - group], 0) == 0)
            count++;
        attempts[group] = count;
        atomic_xchg(&flags[group], 1);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
}
