// --global 4 --local 4 --arg data=range:4 --arg out=zeros:4
kernel void stage(global const int *data, global int *out) {
    local int tile[4];
    event_t event = async_work_group_copy(tile, data, 4, 0);
#ifdef REPAIRED
    wait_group_events(1, &event);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_local_id(0)] = tile[3 - get_local_id(0)];
#ifndef REPAIRED
    wait_group_events(1, &event);
#endif
}
