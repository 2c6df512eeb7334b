// --global 1 --arg out=zeros:2
kernel void one_unset_scalar(global int *out)
{
    int sum;
    out[0] = sum; // suppress uninitialized
    out[1] = sum + 1;
}
