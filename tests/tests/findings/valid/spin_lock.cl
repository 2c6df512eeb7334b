// --global 512 --local 64 --timeout 20 --arg lock=zeros:1 --arg sum=zeros:1
kernel void locked(global int *lock, global int *sum) {
    for (bool is_done = false; !is_done;) {
        if (atomic_cmpxchg(lock, 0, 1) == 0) {
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            *sum += 1;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(lock, 0);
            is_done = true;
        }
    }
}
