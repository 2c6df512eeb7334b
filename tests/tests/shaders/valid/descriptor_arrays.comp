// --groups 1 --arg rows[0]=1,2 --arg rows[1]=3,4,5 --arg rows[2]=[6] --arg seen=zeros:3 --print seen
// --arg tiles[0]={image=[1,1],data=[10]} --arg tiles[1]={image=[2,1],data="20,30"}
#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 3) in;
layout(binding = 0) readonly buffer Row { uint value[]; } rows[3];
layout(binding = 1, r32ui) readonly uniform uimage2D tiles[];
layout(binding = 2) buffer Seen { uvec2 seen[]; };

uint last(uint row) {
    return rows[nonuniformEXT(row)].value[rows[nonuniformEXT(row)].value.length() - 1];
}

void main() {
    uint i = gl_LocalInvocationIndex;
    seen[i] = uvec2(last(i), imageLoad(tiles[nonuniformEXT(i % 2)], ivec2(i % 2, 0)).x);
}
