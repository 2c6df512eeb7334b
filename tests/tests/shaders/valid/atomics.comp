// --groups 4 --arg Totals={sum=0,most=-9,wide=0,bits=0,count=0} --print Totals
// --arg bins={image=[2,2]} --print bins
#version 450
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Totals { float sum; int most; uint64_t wide; uint bits; uint count; };
layout(binding = 1, r32i) uniform iimage2D bins;
shared float part;

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (gl_LocalInvocationIndex == 0) part = 0.0;
    barrier();
    atomicAdd(part, 0.5 * i);
    barrier();
    if (gl_LocalInvocationIndex == 0) atomicAdd(sum, part);
    atomicMax(most, -int(i) - 1);
    atomicAdd(wide, 1ul << 32);
    atomicOr(bits, 1u << i);
    for (uint seen = 0, old; (old = atomicCompSwap(count, seen, seen + 2)) != seen; ) seen = old;
    imageAtomicAdd(bins, ivec2(i % 2, i / 8), int(i));
}
