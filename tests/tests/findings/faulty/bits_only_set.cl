// --global 1 --arg out=zeros:1
kernel void pack(global uint *out) {
    uint bits;
    for (int k = 0; k < 32; k++) {
        if (k % 16 < 8)
            bits |= 1u << k;
#ifndef REPAIRED
        else if (k < 16)
#else
        else
#endif
            bits &= ~(1u << k);
    }
    *out = bits;
}
