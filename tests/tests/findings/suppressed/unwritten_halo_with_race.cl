// --global 8 --local 8 --arg out=zeros:8
kernel void unwritten_halo_with_race(global int *out)
{
    local int cells[9];
    int i = get_local_id(0);
    cells[i] = i; // suppress data-race
    int sum = cells[7 - i];
    sum += cells[8];
    out[i] = sum; // expect uninitialized
}
