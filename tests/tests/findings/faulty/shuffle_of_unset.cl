// --global 8 --local 8 --arg out=zeros:16
#ifdef REPAIRED
#define SOURCE 0
#else
#define SOURCE 1
#endif
kernel void share(global int *out) {
    int id = get_sub_group_local_id(), base;
    if (id == 0)
        base = 7;
    out[id] = sub_group_shuffle(base, SOURCE);
}
