// --global 8 --local 8 --arg out=zeros:16 --build-options=-cl-std=CL2.0
kernel void total(global int *out) {
    int id = get_local_id(0), term;
#ifdef REPAIRED
    term = 0;
#endif
    if (id < 5)
        term = id;
    int sum = work_group_reduce_add(term);
    if (id == 0)
        out[0] = sum;
}
