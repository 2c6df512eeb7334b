// A transpose through local memory. It is right, but a GPU would be slow at reading `tile`.
kernel void tiles(global const float *in, global float *out) {
    local float tile[32][32];
    int x = get_local_id(0), y = get_local_id(1), size = get_global_size(0);
    int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    tile[y][x] = in[(top + y) * size + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * size + top + x] = tile[x][y];
}
