// --global 8 --local 8 --arg out=zeros:8
kernel void unwritten_through_race(global int *out)
{
    local int cells[16];
    int i = get_local_id(0);
    cells[i] = i; // suppress data-race
    out[i] = cells[i] + cells[7 - i];
}
