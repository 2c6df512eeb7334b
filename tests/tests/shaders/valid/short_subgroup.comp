// A subgroup keeps its size in a smaller workgroup.
// --groups 1 --sub-group-size 8 --arg seen=zeros:3 --print seen
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 3) in;
layout(binding = 0) buffer Seen { uvec4 seen[]; };

void main() {
    seen[gl_SubgroupInvocationID] = uvec4(gl_SubgroupSize, gl_NumSubgroups, gl_SubgroupID, subgroupAdd(1));
}
