// --global 8 --local 8
kernel void wait(void) {
#ifndef REPAIRED
    if (get_local_id(0) >= 5)
        return;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
}
