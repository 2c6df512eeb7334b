// --global 8 --local 4 --arg in=[1,1,0,1,1,1,1,1] --arg out=zeros:8
kernel void divergence_in_another_group(global const int *in, global int *out)
{
    int i = get_global_id(0);
    int next = in[i + 1]; // suppress out-of-bounds
    // The first group parts over a true zero, and the second over the failed read.
    if (next > 0)
        barrier(CLK_LOCAL_MEM_FENCE); // expect barrier-divergence
    out[i] = next;
}
