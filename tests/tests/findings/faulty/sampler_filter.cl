// --global 1 --arg in={image=[1,1],format="r:unorm_int8",data="[7]"} --arg out=zeros:1
kernel void peek(read_only image2d_t in, global float *out) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
#ifdef REPAIRED
    *out = read_imagef(in, smooth, (float2)0.5f).x;
#else
    *out = read_imagef(in, smooth, (int2)0).x;
#endif
}
