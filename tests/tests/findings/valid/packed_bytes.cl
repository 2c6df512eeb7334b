// --global 512 --arg out=uninit:512
kernel void pack(global uint *out) {
    uint i = get_global_id(0), shifted, masked, selected;
    for (int k = 0; k < 4; k++) {
        shifted = shifted << 8 | k;
        masked = (masked & ~(0xffu << 8 * k)) | k << 8 * k;
    }
    uchar4 bytes;
    bytes.lo = (uchar2)(i);
    union { ulong whole; uint halves[2]; } pun;
    pun.halves[0] = i;
    out[i] = shifted + masked + (as_uint(bytes) & 0xffff) + as_ushort2(bytes).x + (uint)pun.whole +
             bitselect(selected, i, ~0u);
}
