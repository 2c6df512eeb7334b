// --groups 1 --sub-group-size 4 --arg values=range:8:1
#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Values { uint values[]; };
shared uint staged[8];

void main() {
    uint i = gl_LocalInvocationIndex;
    staged[i] = values[i];
    subgroupBarrier();
#ifdef REPAIRED
    values[i] = staged[i ^ 3];
#else
    values[i] = staged[i ^ 7];
#endif
}
