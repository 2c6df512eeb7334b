#include "step.h"
typedef struct { int count; float scale; } Settings;

kernel void buffers(global const int *in, global int *out, global int *tail, local int *scratch,
                    global int *none, Settings settings, float2 pair, ulong big) {
    size_t i = get_global_id(0) - get_global_offset(0), at = get_local_id(0);
    scratch[at] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = scratch[1 - at] * settings.scale + settings.count + STEP + N;
    tail[i] = get_global_id(0) + (none == 0) + (big == ULONG_MAX) + pair.y;
    if (i == 0)
        printf("first %d\n", out[0]);
}

kernel void images(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(out, at, read_imageui(in, sampler, at + (int2)(1, 0)));
}

kernel void unwritten(global int *x) {
    if (x[get_global_id(0)])
        x[get_global_id(0)] = 5;
}
