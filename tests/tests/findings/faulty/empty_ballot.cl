// --global 8 --local 8 --arg out=zeros:16
kernel void search(global int *out) {
    uint4 found = sub_group_ballot(out[get_local_id(0)] == 42);
#ifdef REPAIRED
    if (found.x != 0)
#endif
        printf("%u\n", sub_group_ballot_find_lsb(found));
}
