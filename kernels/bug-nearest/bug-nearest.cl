// Gives each point the index of the nearest centre.
// There is a bug, which `clstep run` finds.
kernel void nearest(global const float2 *points, constant float2 *centres, int count,
                    global int *labels) {
    float2 point = points[get_global_id(0)];
    float least = distance(point, centres[0]);
    int best;
    for (int k = 1; k < count; k++) {
        float gap = distance(point, centres[k]);
        if (gap < least) {
            least = gap;
            best = k;
        }
    }
    labels[get_global_id(0)] = best;
}
