// --global 4 --local 4 --arg in=range:8
kernel void stage(global const int *in) {
    local int halves[2][4];
    event_t events[2];
    for (int k = 0; k < 2; k++)
        events[k] = async_work_group_copy(halves[k], in + 4 * k, 4, 0);
#ifdef REPAIRED
    wait_group_events(1, events + 1);
    wait_group_events(1, events);
#else
    wait_group_events(1 + get_local_id(0) / 2, events);
#endif
}
