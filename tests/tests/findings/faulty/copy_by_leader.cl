// --global 4 --local 4 --arg data=range:4
kernel void stage(global const int *data) {
    local int tile[4];
#ifndef REPAIRED
    if (get_local_id(0) == 0)
#endif
    {
        event_t event = async_work_group_copy(tile, data, 4, 0);
        wait_group_events(1, &event);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
