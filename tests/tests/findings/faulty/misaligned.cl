// --global 2 --arg bytes=range:16 --arg out=zeros:2
kernel void parse(global const uchar *bytes, global uint *out) {
    global const uchar *record = bytes + 5 * get_global_id(0);
#ifdef REPAIRED
    out[get_global_id(0)] = as_uint(vload4(0, record));
#else
    out[get_global_id(0)] = *(global const uint *)record;
#endif
}
