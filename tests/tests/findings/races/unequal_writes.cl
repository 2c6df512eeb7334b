// Writes of one value are harmless, but the last group's differs.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    int value = 1;
#else
    int value = get_group_id(0) == 7;
#endif
    data[3] = value; // race
}
