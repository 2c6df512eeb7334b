// --global 4 --local 4
// `rounds` decides a barrier and is read in a race, but it is not where the group parts.
kernel void count() {
    local int rounds;
    if (get_local_id(0) == 0) {
        rounds = 2;
#ifdef REPAIRED
    }
    {
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int round = 0; round < rounds; round++)
        barrier(CLK_LOCAL_MEM_FENCE);
}
