kernel void k(global float4 *p, int i, float f, double d) {
    float4 v = 0; float3 three = 0; int4 n = 0; uchar4 bytes = 0;
    v + three; // error: `+` cannot take `float4` and `float3`
    v = n; // error: use `convert_float4`
    v = (float4)n; // error: cannot convert `int4` to `float4`
    f = v; // error: cannot convert `float4` to `float`
    n + f; // error: a `float` outranks the `int` components
    bytes + i; // error: an `int` outranks the `uchar` components
    v * 0.5; // warning: which some devices refuse
    v % v; // error: `%` cannot take
    1 << n; // error: `<<` cannot take `int` and `int4`
    v = (float4)(1, 2, 3); // error: needs 4 components, but gets 3
    v = (float4)(n.xy, 1, 2); // error: cannot convert `int2` to `float2`
    three.w; // error: `w` goes past the 3 components
    v.xyzwx; // error: would make a vector of 5 components
    v.xs1; // error: names no components
    v.xx = 0; // error: it names a component twice
    &v.x; // error: have no address
    if (n) {} // error: use `any` or `all`
    v ? v : v; // error: a `float4` cannot choose
    bytes ? v : v; // error: a `uchar4` cannot choose
}
