// An exchange that fails has the order that is given for failure.
kernel void test(global int *data, global int *flags) {
    global atomic_int *state = (global atomic_int *)flags;
#ifdef REPAIRED
    memory_order on_failure = memory_order_acquire;
#else
    memory_order on_failure = memory_order_relaxed;
#endif
    int expected = 0;
    if (get_global_id(0) == 0) {
        data[0] = 7; // race
        atomic_store(state, 1);
    } else if (get_global_id(0) == 300 &&
               !atomic_compare_exchange_weak_explicit(state, &expected, 0, memory_order_acq_rel, on_failure)) {
        data[1] = data[0]; // race
    }
}
