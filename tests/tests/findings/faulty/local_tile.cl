// --global 4,4 --local 4,4 --arg out=zeros:16
#ifdef REPAIRED
#define HALO 1
#else
#define HALO 0
#endif
kernel void shift(global int *out) {
    local int tile[4][4 + HALO];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x + 1] = x;
    out[4 * y + x] = x;
}
