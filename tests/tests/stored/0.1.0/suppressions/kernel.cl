kernel void faulty(global int *x, global int *y, global int *unset) {
    size_t i = get_global_id(0);
    x[i + 1] = 1;
    y[0] = i;
    y[1 + i] = 8 / (int)i;
    if (unset[i])
        y[1 + i] = 0;
}
