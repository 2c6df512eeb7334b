#include <options.h>

kernel void everything(global float *all, global const float *tail, global int *fresh, global int *none,
                       local int *scratch, options given, float2 scale, read_only image2d_t picture,
                       sampler_t how) {
    size_t i = get_global_id(0) - get_global_offset(0);
    scratch[i] = given.count + STEP;
    fresh[i] = read_imageui(picture, how, (int2)(i, 0)).x;
#ifndef __NV_CL_C_VERSION
    all[i] = tail[i] * scale.y - given.weight;
#endif
    if (i == 0)
        printf("%d %d %d %d\n", scratch[0], fresh[0], none == 0, (int)get_global_offset(0));
}
