// --global 8 --local 4 --arg data=range:8
// What the lost writes leave unwritten is not reported again.
kernel void reverse(global int *data) {
    local int tile[4];
#ifdef REPAIRED
    tile[get_local_id(0)] = data[get_global_id(0)];
#else
    tile[get_global_id(0)] = data[get_global_id(0)];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[3 - get_local_id(0)];
}
