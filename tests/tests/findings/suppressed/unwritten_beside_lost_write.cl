// --global 1 --arg out=zeros:1 --arg n=4
kernel void unwritten_beside_lost_write(global int *out, int n)
{
    int cells[4];
    cells[n] = 1; // suppress out-of-bounds
    *out = cells[n - 3]; // expect uninitialized
}
