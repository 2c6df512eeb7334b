// Each group leaves the same value behind, but reads another one back meanwhile.
kernel void test(global int *data, global int *flags) {
    if (get_local_id(0) > 0)
        return;
    int group = get_group_id(0);
#ifdef REPAIRED
    global int *scratch = &data[group];
#else
    global int *scratch = &data[0];
#endif
    for (int value = 1; value >= 0; value--) {
        *scratch = value; // race
        flags[group] += *scratch; // race
    }
}
