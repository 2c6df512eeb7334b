// --global 2 --arg out=zeros:2
int sign_of(int x) {
    if (x > 0)
        return 1;
#ifdef REPAIRED
    return 0;
#endif
}

kernel void signs(global int *out) {
    out[get_global_id(0)] = sign_of(get_global_id(0));
}
