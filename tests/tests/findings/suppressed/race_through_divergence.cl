// --global 8 --local 8 --arg out=zeros:8
kernel void race_through_divergence(global int *out)
{
    local int cells[8];
    int i = get_local_id(0);
    cells[i] = i;
    if (i < 4)
        barrier(CLK_LOCAL_MEM_FENCE); // suppress barrier-divergence
    out[i] = cells[11 - i & 7];
}
