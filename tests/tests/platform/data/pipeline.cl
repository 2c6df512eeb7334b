#include "pipeline.h"

kernel void scale(global int *values) {
    values[get_global_id(0)] *= FACTOR + OFFSET;
}

// Every work-item writes the same element.
kernel void racy(global int *values) {
    values[0] = get_global_id(0);
}

kernel void overrun(global int *values) {
    values[get_global_id(0) + 1] = 0;
}

kernel void report(global int *values) {
    printf("values[%d] is %d\n", (int)get_global_id(0), values[get_global_id(0)]);
}
