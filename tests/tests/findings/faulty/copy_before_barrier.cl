// --global 4 --local 4 --arg out=zeros:4
kernel void flush(global int *out) {
    local int tile[4];
    tile[get_local_id(0)] = 1;
#ifdef REPAIRED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    event_t event = async_work_group_copy(out, tile, 4, 0);
    wait_group_events(1, &event);
}
