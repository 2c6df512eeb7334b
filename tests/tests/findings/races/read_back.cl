// A work-item may read what it and others have written, if they all write one value.
kernel void test(global int *data, global int *flags) {
    if (get_local_id(0) > 0 && get_group_id(0) > 0)
        return;
#ifndef REPAIRED
    if (get_global_id(0) != 9)
#endif
        data[0] = 3; // race
    flags[get_global_id(0)] = data[0]; // race
}
