// --global 1 --arg in={image=[1,1],format="r:unorm_int8",data="[7]"} --arg out=zeros:1
kernel void peek(read_only image2d_t in, global float *out) {
#ifdef REPAIRED
    const sampler_t tiled = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
#else
    const sampler_t tiled = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
#endif
    *out = read_imagef(in, tiled, (float2)0.5f).x;
}
