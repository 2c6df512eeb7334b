// A plain load may seed a compare-and-swap, but not another atomic.
kernel void test(global int *data, global int *flags) {
    int seen, old = data[0]; // race
#ifdef REPAIRED
    do {
        seen = old;
        old = atomic_cmpxchg(&data[0], seen, seen + 2);
    } while (old != seen);
#else
    atomic_xchg(&data[0], old + 2); // race
#endif
}
