// --global 4 --local 4 --arg data=range:16
kernel void stage(global const int *data) {
    local int tile[4];
#ifdef REPAIRED
    event_t event = async_work_group_copy(tile, data, 4, 0);
#else
    event_t event = async_work_group_copy(tile, data, sizeof tile, 0);
#endif
    wait_group_events(1, &event);
}
