// An atomic is atomic only to the work-items within its scope.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    int slot = get_global_id(0) / get_max_sub_group_size();
#else
    int slot = get_group_id(0);
#endif
    global atomic_int *count = (global atomic_int *)&data[slot];
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_sub_group); // race
}
