// --groups 1 --arg source=range:8 --arg target=zeros:4 --print target
#version 450
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 4) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint values[]; };
layout(push_constant) uniform Pointers { Words source; Words target; };

void main() {
    uint i = gl_LocalInvocationIndex;
    Word later = Word(uint64_t(source) + 16) + i;
    target.values[i] = source.values[i] * 10 + later.value;
}
