// A message is handed on through a flag, which the reader must acquire.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    const memory_order order = memory_order_acquire;
#else
    const memory_order order = memory_order_relaxed;
#endif
    global atomic_int *ready = (global atomic_int *)flags;
    if (get_global_id(0) == 0) {
        data[0] = 42; // race
        atomic_store_explicit(ready, 1, memory_order_release);
    } else if (get_global_id(0) == 100) {
        while (!atomic_load_explicit(ready, order))
            ;
        flags[1] = data[0]; // race
    }
}
