// --global 16 --local 16 --schedule lockstep:8 --arg lock=zeros:1 --arg sum=zeros:1
kernel void locked(global int *lock, global int *sum) {
#ifdef REPAIRED
    for (bool is_done = false; !is_done;)
        if ((is_done = atomic_cmpxchg(lock, 0, 1) == 0))
#else
    while (atomic_cmpxchg(lock, 0, 1) != 0)
        ;
#endif
    {
        atomic_inc(sum);
        atomic_xchg(lock, 0);
    }
}
