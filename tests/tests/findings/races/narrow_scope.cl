// A lock between groups needs the scope of the device.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    const memory_scope scope = memory_scope_device;
#else
    const memory_scope scope = memory_scope_work_group;
#endif
    global atomic_int *lock = (global atomic_int *)flags;
    if (get_local_id(0) > 0)
        return;
    while (atomic_exchange_explicit(lock, 1, memory_order_relaxed))
        ;
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, scope);
    data[0]++; // race
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, scope);
    atomic_store_explicit(lock, 0, memory_order_relaxed);
}
