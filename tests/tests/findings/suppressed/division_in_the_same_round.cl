// --global 1 --arg in=[1,2] --arg out=zeros:1
kernel void division_in_the_same_round(global const int *in, global int *out)
{
    for (int round = 0; round < 4; round++) {
        int parts = in[round - 1]; // suppress out-of-bounds
        *out += 100 / parts;
    }
}
