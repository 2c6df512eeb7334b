// --global 8 --local 8 --arg out=zeros:16 --build-options=-cl-std=CL2.0
#ifdef REPAIRED
#define ID 1
#else
#define ID (id ^ 1)
#endif
#ifdef REPAIRED
#define LAST 7
#else
#define LAST 8
#endif
#ifdef REPAIRED
#define COLUMN 0
#else
#define COLUMN 8
#endif
kernel void share(global int *out) {
    int id = get_local_id(0);
    out[id] = work_group_broadcast(id, ID);
    out[id] += sub_group_broadcast(id, LAST);
    out[id] += work_group_broadcast(id, COLUMN, 0);
}
