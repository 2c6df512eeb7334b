// --global 512 --local 64 --arg out=zeros:512
int *pair_of(int i, int *room) {
    int pair[2] = {i + 1, i + 2};
#ifdef REPAIRED
    room[i % 2] = pair[i % 2];
    return room;
#endif
    return pair;
}

kernel void second(global int *out) {
    int i = get_global_id(0), room[2];
    out[i] = 8 / pair_of(i, room)[i % 2];
}
