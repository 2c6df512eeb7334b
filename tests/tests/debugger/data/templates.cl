#define NAME doubled
#define SCALE 2
#include "scaled.h"
#undef NAME
#undef SCALE
#define NAME tenfold
#define SCALE 10
#include "scaled.h"
#define SHIFT 5
#include "shifted.h"
#undef SHIFT
#define SHIFT 6

kernel void templates(global int *out) {
    int sum = doubled(3) + tenfold(3) + shifted(3);
    sum += SHIFT;
#undef SHIFT
#define SHIFT 7
    out[0] = sum + SHIFT;
}

#define sum 99
