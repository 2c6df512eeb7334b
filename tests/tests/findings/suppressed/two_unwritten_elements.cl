// --global 1 --arg out=zeros:2 --arg n=1
kernel void two_unwritten_elements(global int *out, int n)
{
    int cells[4];
    out[0] = cells[n]; // suppress uninitialized
    out[1] = cells[n + 1]; // expect uninitialized
}
