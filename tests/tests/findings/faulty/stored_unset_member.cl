// --global 2 --local 2 --arg hits=zeros:2 --arg out=zeros:2
typedef struct {
    int is_hit;
    int distance;
} Hit;

kernel void trace(global Hit *hits, global int *out) {
    int i = get_global_id(0);
    Hit hit;
    hit.is_hit = i;
    if (hit.is_hit)
        hit.distance = 5;
    hits[i] = hit;
    barrier(CLK_GLOBAL_MEM_FENCE);
#ifdef REPAIRED
    if (hits[1 - i].is_hit)
#endif
        out[i] = hits[1 - i].distance;
}
