// --groups 1 --sub-group-size 4 --arg values=range:4
#version 450
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { uint values[]; };

void main() {
    uint i = gl_LocalInvocationIndex;
#ifndef REPAIRED
    if (i < 3)
#endif
        values[i] = subgroupShuffleXor(values[i], 1);
}
