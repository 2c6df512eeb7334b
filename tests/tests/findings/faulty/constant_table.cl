// --global 2 --arg text=[65,-23] --arg out=zeros:2
constant uchar is_letter[256] = {['A'] = 1};

kernel void classify(global const char *text, global uchar *out) {
    char c = text[get_global_id(0)];
#ifdef REPAIRED
    out[get_global_id(0)] = is_letter[(uchar)c];
#else
    out[get_global_id(0)] = is_letter[c];
#endif
}
