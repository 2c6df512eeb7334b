// --global 8 --local 8 --arg out=zeros:8
kernel void race_beside_divergence(global int *out)
{
    local int cells[2];
    int i = get_local_id(0);
    cells[0] = i; // expect data-race
    if (i < 4)
        barrier(CLK_LOCAL_MEM_FENCE); // suppress barrier-divergence
    out[i] = i;
}
