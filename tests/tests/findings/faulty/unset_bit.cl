// --global 1 --arg out=zeros:1 --arg count=15
kernel void pack(global ushort *out, int count) {
#ifdef REPAIRED
    count++;
#endif
    ushort bits;
    for (int k = 0; k < count; k++)
        bits = bits & ~(1 << k) | (k % 3 == 0) << k;
    *out = bits;
}
