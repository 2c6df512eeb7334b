// --global 1 --timeout 0.5 --arg out=zeros:1
kernel void count(global uint *out) {
    printf("printed before the loop\n");
#ifdef REPAIRED
    for (int i = 9; i >= 0; i--)
#else
    for (uint i = 9; i >= 0; i--)
#endif
        *out += i;
}
