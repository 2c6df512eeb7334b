// --global 4 --local 4 --arg in=range:8
kernel void stage(global const int *in) {
    local int tile[4];
    event_t copied = async_work_group_copy(tile, in, 4, 0);
    for (int k = 0; k < 2; k++) {
        wait_group_events(1, &copied);
#ifdef REPAIRED
        if (k == 0)
            copied = async_work_group_copy(tile, in + 4, 4, 0);
#endif
    }
}
