#include "scaled.h"
#include "step.h"
kernel void apply(global int *x) { x[0] = scaled(x[0]) + STEP; }
