// --global 2 --arg out=zeros:2
typedef struct {
    float distance;
    int index;
} Hit;

Hit trace(int ray) {
    Hit hit;
    hit.distance = ray;
#ifndef REPAIRED
    if (ray == 0)
#endif
        hit.index = 1;
    return hit;
}

kernel void shade(global int *out) {
    Hit hit = trace(get_global_id(0));
    if (hit.index > 0)
        out[get_global_id(0)] = 1;
}
