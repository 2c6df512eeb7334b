// --global 8 --local 8
kernel void wait(void) {
    for (int round = 0; round < 2; round++) {
#ifndef REPAIRED
        if (round != get_local_id(0) % 2)
            continue;
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
