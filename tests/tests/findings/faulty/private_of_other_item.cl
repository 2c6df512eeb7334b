// --global 2 --local 2 --arg out=zeros:2
kernel void share(global int *out) {
    local ulong addresses[2];
    int i = get_local_id(0), own = i;
    addresses[i] = (ulong)&own;
    barrier(CLK_LOCAL_MEM_FENCE);
#ifdef REPAIRED
    out[i] = *(int *)addresses[i];
#else
    out[i] = *(int *)addresses[1 - i];
#endif
}
