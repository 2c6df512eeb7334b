global int calls = 0;

kernel void seed(global int *cells, int first) {
    int i = get_global_id(0);
    cells[i] = first + i;
    if (i == 0)
        printf("seed %d, call %d\n", first, ++calls);
}

kernel void shift(global const int *in, global int *out) {
    int i = get_global_id(0);
    int value = in[(i + 1) % 8];
    out[i] = value + 100;
}

kernel void bump(global int *part) {
    part[get_global_id(0)] += 1000;
}

kernel void gather(global const int *cells, global int *sums) {
    int i = get_global_id(0);
    sums[i] = cells[i] + cells[i + 4];
}
