// --groups 1 --arg x=-2.5,0.25,3,4 --arg seen=zeros:20 --print seen
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Given { vec4 x; };
layout(binding = 1) buffer Seen { vec4 seen[]; };

void main() {
    vec4 whole;
    ivec4 exponents;
    seen[0] = vec4(roundEven(x.x), trunc(x.x), floor(x.x), ceil(x.x));
    seen[1] = vec4(abs(x.x), sign(x.x), fract(x.x), mod(x.x, 2.0));
    seen[2] = modf(x, whole);
    seen[3] = whole;
    seen[4] = frexp(x, exponents);
    seen[5] = ldexp(x, exponents);
    seen[6] = vec4(min(x.x, x.y), max(x.x, x.y), clamp(x.z, 0.0, 1.0), mix(x.z, x.w, x.y));
    seen[7] = vec4(step(1.0, x.yz), smoothstep(0.0, 1.0, x.y), fma(x.x, x.z, x.w));
    seen[8] = vec4(length(x.zw), distance(x.zw, vec2(3, 0)), normalize(x.zw));
    seen[9] = vec4(cross(x.xyz, x.yzw), dot(x, x));
    seen[10] = vec4(faceforward(x.xy, x.zw, x.zw), reflect(x.zw, vec2(0, 1)));
    seen[11] = vec4(refract(vec2(0, -1), vec2(0, 1), x.y), refract(vec2(1, 0), vec2(0, 1), x.w));
    seen[12] = vec4(sqrt(x.w), inversesqrt(x.w), exp2(x.z), log2(x.w));
    seen[13] = vec4(exp(x.y), log(x.z), pow(x.z, x.w), degrees(x.y));
    seen[14] = vec4(sin(x.z), cos(x.z), tan(x.z), radians(x.z));
    seen[15] = vec4(asin(x.y), acos(x.y), atan(x.y), atan(x.z, x.x));
    seen[16] = vec4(sinh(x.z), cosh(x.z), tanh(x.z), round(x.y));
    seen[17] = vec4(asinh(x.z), acosh(x.z), atanh(x.y), 0);
    seen[18] = unpackSnorm4x8(packSnorm4x8(x / 4.0));
    seen[19] = vec4(unpackHalf2x16(packHalf2x16(x.xy)), unpackUnorm2x16(packUnorm2x16(x.yz)));
}
