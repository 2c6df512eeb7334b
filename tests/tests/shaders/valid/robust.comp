// --groups 1 --robust --arg values=1,2,3 --arg seen=fill:4:9 --arg picture={image=[1,1],data=[5]} --print seen
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) buffer Seen { float seen[]; };
layout(binding = 2, r32f) readonly uniform image2D picture;

void main() {
    uint i = gl_LocalInvocationIndex;
    seen[i] = values[i] + imageLoad(picture, ivec2(i, 0)).x;
    values[i + 3] = 1.0;
}
