typedef struct { int count; float weights[2]; } Settings;

kernel void start(global const float *in, global float *out, local int *scratch, float2 scale,
                  Settings settings, read_only image2d_t picture, sampler_t sampler) {
    size_t i = get_global_id(0);
    out[i] = in[i] * scale.x * N + settings.count + get_image_width(picture);
}
