// --global 4 --arg in=range:4 --arg out=zeros:4
kernel void division_by_another_choice(global const int *in, global int *out)
{
    int i = get_global_id(0);
    int next = in[i + 1]; // suppress out-of-bounds
    out[i] = 100 / (i == 3 ? in[0] : next); // expect division-by-zero
}
