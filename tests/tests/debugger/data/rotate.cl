int neighbour(local int *ring, int place) {
    barrier(CLK_LOCAL_MEM_FENCE);
    return ring[(place + 1) % 4];
}

kernel void rotate(global const int *in, global int *out) {
    local int ring[4];
    int i = get_global_id(0);
    int place = get_local_id(0);
    ring[place] = in[i];
    int value = neighbour(ring, place);
    printf("item %d has %d\n", i, value);
    value *= 10;
    out[i] = value;
}
