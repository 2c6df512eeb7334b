// --global 1 --arg data=zeros:9
kernel void clear(global int *data) {
#ifdef REPAIRED
    for (int at = 8; at >= 0; at--)
#else
    for (uint at = 8; at >= 0; at--)
#endif
        data[at] = 0;
}
