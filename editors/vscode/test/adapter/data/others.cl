kernel void overrun(global const int *in, global int *out) {
    int i = get_global_id(0);
    out[i] = in[i + 1]; // @overrun
}

kernel void endless(global int *flag) {
    ulong rounds = 1;
    while (rounds != flag[0])
        rounds++; // @round
    flag[1] = 1; // @after
}

kernel void large(global float *data) {
    int i = get_global_id(0);
    data[i] = i * 0.5f; // @large
}

kernel void holes(global float *field, write_only image2d_t picture) {
    local int tile[2][4];
    int x = get_global_id(0), y = get_global_id(1);
    tile[y % 2][x % 4] = x; // @tile
    barrier(CLK_LOCAL_MEM_FENCE);
    write_imagef(picture, (int2)(x, y), (float4)(x == 0, 0, 1, 1)); // @pixel
    if (x == 7 && y == 3)
        return;
    field[y * 8 + x] = x == 2 && y == 1 ? NAN : x + y; // @field
}
