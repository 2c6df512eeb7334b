// --global 4 --local 4 --arg flag=zeros:1
kernel void late(global int *flag) {
    int i = get_local_id(0);
#ifdef REPAIRED
    if (i == 3)
        atomic_xchg(flag, 1);
#endif
    while (i == 0 && atomic_max(flag, 0) == 0)
        ;
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(flag, 1);
}
