// --global 1 --checks all --arg out=zeros:2 --arg row=8388608
kernel void locate(global int *out, int row) {
    out[0] = mul24((uint)row, 0xffffffu) + mul24(-row, row - 1);
#ifdef REPAIRED
    row--;
#endif
    out[1] = mad24(2, row, 1 << 30);
}
