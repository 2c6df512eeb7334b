// Bytes of one word are separate, unless the elements overlap.
kernel void test(global int *data, global int *flags) {
    global uchar *bytes = (global uchar *)data;
    int i = get_global_id(0);
#ifdef REPAIRED
    int stride = 3;
#else
    int stride = 2;
#endif
    vstore3((uchar3)(1, 2, 3), 0, bytes + stride * i); // race
}
