// --global 8 --local 8 --arg out=zeros:16
#ifdef REPAIRED
#define WIDTH 8
#else
#define WIDTH 16
#endif
__attribute__((intel_reqd_sub_group_size(WIDTH)))
kernel void fill(global uint *out) {
    intel_sub_group_block_write(out, 1);
}
