// --global 8 --local 8 --arg out=zeros:8
kernel void unwritten_beside_race(global int *out)
{
    local int cells[16];
    int i = get_local_id(0);
    cells[3] = i; // suppress data-race
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = cells[8 + i]; // expect uninitialized
}
