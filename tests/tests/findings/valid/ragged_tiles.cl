// --global 32,32 --local 16,16 --arg in=range:400 --arg out=uninit:400 --arg n=20
kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    if (left + x < n && top + y < n)
        tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    float value = tile[x][y] * 2;
    if (top + x < n && left + y < n)
        out[(left + y) * n + top + x] = value;
}
