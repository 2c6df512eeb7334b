kernel void fill(global int *data) {
    int i = get_global_id(0);
    data[i] = FACTOR * i; // @fill
}

kernel void grow(global int *data, int round) {
    int i = get_global_id(0);
    if (i == 0) printf("round %d\n", round);
    data[i] += round; // @grow
}
