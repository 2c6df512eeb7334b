// --global 4 --arg in=range:4 --arg out=zeros:4
kernel void division_by_bad_read_and_by_data(global const int *in, global int *out)
{
    int i = get_global_id(0);
    int parts = in[i - 1]; // suppress out-of-bounds
    // Work-item 0 reads outside the buffer, but work-item 1 reads a true zero.
    out[i] = 100 / parts; // expect division-by-zero
}
