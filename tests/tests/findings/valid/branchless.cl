// --global 512 --local 64 --arg out=uninit:512 --arg n=50
kernel void masks(global int *out, int n) {
    local int tile[64];
    int i = get_local_id(0), other = i ^ 32;
    if (i < n)
        tile[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[other] * (other < n) + (tile[other] & -(other < n));
}
