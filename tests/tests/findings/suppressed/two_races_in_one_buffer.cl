// --global 8 --local 8 --arg out=zeros:2
kernel void two_races_in_one_buffer(global int *out)
{
    int i = get_global_id(0);
    out[0] = i; // suppress data-race
    out[1] = i; // expect data-race
}
