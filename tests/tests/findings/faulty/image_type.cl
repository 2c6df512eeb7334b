// --global 1 --arg in={image=[1,1],format="r:unorm_int8",data="[7]"} --arg out=zeros:1
kernel void peek(read_only image2d_t in, global float *out) {
#ifdef REPAIRED
    *out = read_imagef(in, (int2)0).x;
#else
    *out = read_imageui(in, (int2)0).x;
#endif
}
