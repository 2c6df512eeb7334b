// --global 1 --arg in=zeros:1 --arg out=zeros:1 --arg other=null
kernel void null_from_bad_read(global const ulong *in, global int *out, global int *other)
{
    global int *pointer = (global int *)in[1]; // suppress out-of-bounds
    *out = *pointer;
    other[in[0]] = 1; // expect invalid-access
}
