// The guard lets one work-item too many through, into the second half.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0), n = get_global_size(0) / 4;
#ifdef REPAIRED
    if (i >= n)
#else
    if (i > n)
#endif
        return;
    data[i] = 1; // race
    data[i + n] = 2; // race
}
