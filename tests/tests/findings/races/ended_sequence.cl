// Another work-item's store ends a release sequence; an update continues it.
kernel void test(global int *data, global int *flags) {
    global atomic_int *stage = (global atomic_int *)flags;
    int i = get_global_id(0);
    if (i == 0) {
        data[0] = 7; // race
        atomic_store_explicit(stage, 1, memory_order_release);
        atomic_store_explicit(stage, 2, memory_order_relaxed);
    } else if (i == 100) {
#ifdef REPAIRED
        atomic_fetch_add_explicit(stage, 1, memory_order_relaxed);
#else
        atomic_store_explicit(stage, 3, memory_order_release);
#endif
    } else if (i == 200 && atomic_load_explicit(stage, memory_order_acquire) == 3) {
        data[1] = data[0]; // race
    }
}
