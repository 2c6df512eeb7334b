// --global 2 --local 1 --arg out=zeros:3
kernel void two_writers_against_other_groups(global int *out)
{
    if (get_group_id(0) == 0) {
        out[0] = 1; // suppress data-race
        out[0] = 2; // expect data-race
    } else {
        out[1] = out[0];
    }
}
