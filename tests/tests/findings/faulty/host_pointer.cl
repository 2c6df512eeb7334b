// --global 1 --arg addresses=[140737488351232] --arg out=zeros:1
kernel void follow(global const ulong *addresses, global int *out) {
#ifdef REPAIRED
    *out = addresses[0] != 0;
#else
    *out = *(global int *)addresses[0];
#endif
}
