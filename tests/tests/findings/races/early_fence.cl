// A fence makes up for a barrier's missing flag only for what came before it.
kernel void test(global int *data, global int *flags) {
    int i = get_global_id(0);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    data[i] = i; // race
#ifdef REPAIRED
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    flags[i] = data[i ^ 1]; // race
}
