// Transposes a square matrix, a tile at a time.
// There is a bug, which `clstep run` finds. A GPU that runs a whole tile in lockstep hides it.
#define TILE 4

kernel void transpose(global const int *in, global int *out, int n) {
    local int tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = in[(top + y) * n + left + x];
    out[(left + y) * n + top + x] = tile[x][y];
}
