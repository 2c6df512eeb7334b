// --global 4 --local 4 --arg in=range:4 --arg out=zeros:4
kernel void blend(global const uchar *in, global uchar *out) {
    local uchar row[5];
    int i = get_local_id(0);
    row[i] = in[i];
#ifdef REPAIRED
    row[4] = 0;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = (row[i] * 200 + row[i + 1] * 56) >> 8;
}
