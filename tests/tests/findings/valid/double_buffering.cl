// --global 512 --local 16 --arg in=range:128 --arg out=uninit:512
kernel void stream(global const int *in, global int *out) {
    local int tiles[2][16], result[16];
    int i = get_local_id(0), sum = 0;
    event_t events[2];
    events[0] = async_work_group_copy(tiles[0], in, 16, 0);
    for (int step = 0; step < 8; step++) {
        int next = (step + 1) % 2;
        if (step < 7) {
            events[next] = async_work_group_copy(tiles[next], in + 16 * step + 16, 8, 0);
            async_work_group_copy(tiles[next] + 8, in + 16 * step + 24, 8, events[next]);
        }
        wait_group_events(1, &events[step % 2]);
        sum += tiles[step % 2][15 - i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    result[i] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    events[0] = async_work_group_copy(out + 16 * get_group_id(0), result, 16, 0);
    events[1] = async_work_group_copy(tiles[0], in + 128, 0, 0);
    wait_group_events(2, events);
}
