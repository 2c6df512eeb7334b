// Rows overlap, since the pitch is less than their width.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    int pitch = get_local_size(0);
#else
    int pitch = get_local_size(0) - 1;
#endif
    data[get_group_id(0) * pitch + get_local_id(0)] = get_global_id(0); // race
}
