// --global 8 --local 8 --arg out=zeros:16
#ifdef REPAIRED
#define READ 0
#else
#define READ id
#endif
#ifdef REPAIRED
#define WRITE 8
#else
#define WRITE 1
#endif
kernel void blocks(global uint *out) {
    uint id = get_local_id(0), word = intel_sub_group_block_read(out + READ);
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    intel_sub_group_block_write(out + WRITE, word);
}
