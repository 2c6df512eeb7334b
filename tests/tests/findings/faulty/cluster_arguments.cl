// --global 8 --local 8 --arg out=zeros:16
#ifdef REPAIRED
#define SIZE 4
#else
#define SIZE 3
#endif
#ifdef REPAIRED
#define WIDE 8
#else
#define WIDE 16
#endif
#ifdef REPAIRED
#define DELTA 1
#else
#define DELTA id
#endif
kernel void clusters(global int *out) {
    int id = get_local_id(0);
    out[id] = sub_group_clustered_reduce_add(id, SIZE);
    out[id] += sub_group_clustered_rotate(id, 0, WIDE);
    out[id] += sub_group_rotate(id, DELTA);
}
