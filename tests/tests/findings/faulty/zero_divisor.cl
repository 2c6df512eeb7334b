// --global 4 --arg counts=[2,1,0,0] --arg out=zeros:4
kernel void mean(global const int *counts, global int *out) {
    int i = get_global_id(0);
#ifdef REPAIRED
    out[i] = counts[i] ? 10 / counts[i] : 0;
#else
    out[i] = 10 / counts[i];
#endif
}
