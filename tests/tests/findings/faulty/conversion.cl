// --global 1 --checks conversion --arg x=300.5 --arg out=zeros:1
kernel void quantize(float x, global uchar *out) {
#ifdef REPAIRED
    *out = convert_uchar_sat(x);
#else
    *out = x;
#endif
}
