// --global 1 --arg out=zeros:1
constant int limit = 3;

kernel void raise(global int *out) {
#ifdef REPAIRED
    *out = limit + 1;
#else
    *(global int *)(size_t)&limit = 4;
#endif
}
