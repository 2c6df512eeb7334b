// --global 3 --local 3 --build-options=-cl-std=CL2.0 --arg lock=zeros:1
kernel void locked(global atomic_int *lock) {
    int expected = 0;
    while (!atomic_compare_exchange_weak(lock, &expected, 1))
        expected = 0;
#ifndef REPAIRED
    if (get_local_id(0) == 1)
        return;
#endif
    atomic_store(lock, 0);
}
