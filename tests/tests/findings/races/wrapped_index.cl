// The index is distinct for each work-item, until its type wraps.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    ushort i = get_global_id(0);
#else
    uchar i = get_global_id(0);
#endif
    data[i] = get_global_id(0); // race
}
