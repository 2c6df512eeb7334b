#pragma OPENCL EXTENSION cl_khr_fp16 : enable
constant sampler_t sampler = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP;
kernel void k(global float4 *out, global half *h, read_only image2d_t in, write_only image2d_t picture) {
    float4 a = (float4)(1, (float2)(2.0f), 0x1p-3f), b = { 1, 2, 3, 4 };
    int4 mask = a < b && !(b == 2);
    double2 wide = convert_double2(a.lo) * 2;
    uchar16 bytes = as_uchar16(mask) << 1;
    a.wzy = cross(b.xyz, a.s012) + half_sqrt(b.x);
    b.odd.x += mask[1] ? wide.y : vload_half(0, h) + 1.0h;
    out[0] = mask ? a : clamp(b, 0.0f, 1.0f) + read_imagef(in, sampler, a.xy);
    vstore4(select(a, fract(b, &a), ~mask), 1, (global float *)out);
    write_imageui(picture, (int2)(0), convert_uint4_sat(shuffle(bytes, (uchar4)(3))));
    printf("%v4hlf\n", a++);
}
