// --global 4 --arg in=range:4 --arg out=zeros:8 --arg parts=0
kernel void division_beside_bad_read(global const int *in, global int *out, int parts)
{
    int i = get_global_id(0);
    int value = in[i + 1]; // suppress out-of-bounds
    out[i] = value / parts; // expect division-by-zero
    value = parts;
    out[4 + i] = i == 3 ? 7 % value : 0; // expect division-by-zero
}
