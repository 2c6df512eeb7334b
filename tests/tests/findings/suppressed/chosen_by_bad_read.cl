// --global 4 --arg in=range:4 --arg out=zeros:4
kernel void chosen_by_bad_read(global const int *in, global int *out)
{
    int i = get_global_id(0), parts = 0;
    int next = in[i + 1]; // suppress out-of-bounds
    if (next > 0)
        parts = 1;
    out[i] = 100 / parts;
    out[i] += in[next - 1];
}
