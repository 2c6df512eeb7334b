// --global 4 --arg in=range:4 --arg out=zeros:4
int share(int whole, int parts) { return whole / parts; }

kernel void division_by_bad_read(global const int *in, global int *out)
{
    int i = get_global_id(0);
    int2 pair = (int2)(1, in[i + 1]); // suppress out-of-bounds
    out[i] = share(100, 2 * pair.y);
}
