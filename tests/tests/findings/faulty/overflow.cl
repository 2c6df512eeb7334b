// --global 1 --checks overflow --arg n=50000 --arg out=zeros:1
kernel void square(int n, global long *out) {
#ifdef REPAIRED
    *out = (long)n * n;
#else
    *out = n * n;
#endif
}
