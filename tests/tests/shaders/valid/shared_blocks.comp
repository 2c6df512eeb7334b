// Blocks of shared memory lie on top of each other.
// --groups 1 --arg seen=zeros:2 --print seen
#version 450
#extension GL_EXT_shared_memory_block : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Seen { uint seen[]; };
shared Bytes { uint8_t bytes[8]; };
shared Words { uint words[2]; };

void main() {
    uint i = gl_LocalInvocationIndex;
    bytes[i] = uint8_t(i % 4 == 1 ? i : 0);
    barrier();
    if (i < 2) seen[i] = words[i];
}
