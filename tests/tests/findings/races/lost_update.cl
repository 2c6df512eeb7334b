// Every work-item adds to one sum.
kernel void test(global int *data, global int *flags) {
#ifdef REPAIRED
    atomic_add(&data[0], 2);
#else
    data[0] += 2; // race
#endif
}
