// An exchange writes its expected value only if it fails.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
#ifndef REPAIRED
    data[i] = i == 70;
#endif
    atomic_compare_exchange_strong((global atomic_int *)&data[i], &flags[0], 5); // race
}
