kernel void count(global uint *out) {
    uint id = get_sub_group_local_id(), seen = 0;
    for (uint round = 0; round <= id; round++)
        seen = seen * 16 + sub_group_ballot(1).x;
    out[id] = seen;
}
