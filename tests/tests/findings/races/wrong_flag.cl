// The barrier fences local memory, but the exchange is in global memory.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    data[i] = i; // race
#ifdef REPAIRED
    barrier(CLK_GLOBAL_MEM_FENCE);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    flags[i] = data[i ^ 1]; // race
}
