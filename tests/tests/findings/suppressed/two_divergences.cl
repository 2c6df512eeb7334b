// --global 16 --local 8 --arg out=zeros:16
kernel void two_divergences(global int *out)
{
    int i = get_local_id(0);
    if (get_group_id(0) == 0 && i < 4)
        barrier(CLK_LOCAL_MEM_FENCE); // suppress barrier-divergence
    if (get_group_id(0) == 1 && i < 2)
        barrier(CLK_LOCAL_MEM_FENCE); // expect barrier-divergence
    out[get_global_id(0)] = i;
}
