// --global 1
kernel void show(void) {
    float4 v;
    v.xyz = 1;
#ifdef REPAIRED
    v.w = 0;
#endif
    printf("%g\n", dot(v, v));
}
