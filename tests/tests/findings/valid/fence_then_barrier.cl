// --global 512 --local 64 --arg data=zeros:512 --arg out=zeros:512
kernel void exchange(global int *data, global int *out) {
    int i = get_global_id(0);
    data[i] = i;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = data[i ^ 1];
}
