// --global 3 --arg data=range:10
kernel void twice(global float *data) {
    int i = get_global_id(0);
#ifdef REPAIRED
    if (4 * i + 4 <= 10)
#endif
        vstore4(2.0f, i, data);
}
