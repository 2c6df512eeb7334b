// --groups 3 --arg planes[0]={image=[3,1]} --arg planes[1]={image=[3,1]}
#version 450
layout(local_size_x = 1) in;
layout(binding = 0, r32f) writeonly uniform image2D planes[2];

void main() {
    uint plane = gl_WorkGroupID.x;
#ifdef REPAIRED
    plane %= 2;
#endif
    imageStore(planes[plane], ivec2(gl_WorkGroupID.x, 0), vec4(1));
}
