// CL3.0
global atomic_int total = ATOMIC_VAR_INIT(1);
global int plain[2] = { 1, 2 }, *global second = plain + 1;
int get(const int *any) { return to_global(any) != NULL ? *any : 0; }
kernel void k(global int *out, local int *scratch) {
    static global long calls;
    int own = _Generic(calls, long: 1, default: 2), expected = 1;
    event_t copied = async_work_group_copy(scratch, out, 4, 0);
    wait_group_events(1, &copied);
    atomic_fetch_add_explicit(&total, get(&own), memory_order_relaxed, memory_scope_device);
    atomic_compare_exchange_strong(&total, &expected, get(second));
    out[get_global_linear_id()] = work_group_reduce_add(own) + sub_group_broadcast(get(scratch), 0);
}
