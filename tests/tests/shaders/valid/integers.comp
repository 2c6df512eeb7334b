// --groups 1 --arg x=-6,40,0,-1 --arg seen=zeros:10 --print seen
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Given { ivec4 x; };
layout(binding = 1) buffer Seen { ivec4 seen[]; };

void main() {
    uvec4 u = uvec4(x);
    seen[0] = findLSB(x);
    seen[1] = findMSB(x);
    seen[2] = findMSB(u);
    seen[3] = sign(x) * 100 + abs(x);
    seen[4] = ivec4(min(x.x, x.y), min(u.x, u.y), clamp(x.x, -2, 2), clamp(u.x, 1u, 9u));
    seen[5] = ivec4(bitCount(x.x), bitfieldReverse(u.y) >> 24, bitfieldExtract(x.y, 3, 3), bitfieldInsert(x.y, x.w, 0, 2));
    uint carry, high, low;
    umulExtended(u.w, u.y, high, low);
    seen[6] = ivec4(uaddCarry(u.w, u.y, carry), 0, high, low);
    seen[6].y = int(carry);
    seen[7] = ivec4(int8_t(x.y) * int8_t(4), uint16_t(x.x), (int64_t(x.y) << 40) >> 39, float16_t(x.y) + 2049.0hf);
    vec4 f = vec4(x) / 40.0;
    seen[8] = ivec4(packUnorm4x8(f.yxzz), packSnorm2x16(f.zy), packHalf2x16(f.yz), unpackDouble2x32(double(x.y)).y);
    seen[9] = ivec4(unpackUnorm4x8(0xff00u << (x.z + 0)).y, unpackSnorm2x16(0x8000u + u.z).x, packDouble2x32(uvec2(u.z, 0x40080000)), 0);
}
