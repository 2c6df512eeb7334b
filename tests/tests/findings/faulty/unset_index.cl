// --global 4 --arg indices=uninit:4 --arg out=zeros:4
kernel void mark(global int *indices, global int *out) {
    int i = get_global_id(0);
#ifdef REPAIRED
    indices[i] = i;
#endif
    out[indices[i]] = 1;
}
