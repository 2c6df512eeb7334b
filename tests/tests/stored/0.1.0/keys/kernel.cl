#include "step.h"
typedef struct { int size; float grey; } Settings;

kernel void other(void) {}

kernel void values(global int *out, int hex, float4 vector, Settings settings, global int *list,
                   global float2 *fill, global int *range, global int *random, global int *uninit,
                   global uchar *bytes, global Settings *records, global int *host,
                   global int *alias, global int *none, local int *counted, local uchar *sized,
                   global int *text, global float *csv, global short *tsv, global int *raw,
                   global float *npy, read_only image2d_t picture, read_only image2d_t png,
                   sampler_t sampler) {
    if (get_global_id(0) != get_global_offset(0))
        return;
    counted[1] = sized[2] = hex;
    out[0] = get_global_offset(0) * 100 + get_global_size(0) * 10 + get_local_size(0);
    out[1] = STEP + N + counted[1];
    out[2] = vector.w + settings.size * settings.grey + (none == 0);
    out[3] = read_imagef(picture, sampler, (float2)(0.5f, 0.5f)).x;
}
