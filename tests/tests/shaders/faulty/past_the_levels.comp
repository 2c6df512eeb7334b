// --groups 1 --arg seen=zeros:2 --arg stack={image=[2,2,3],levels=2}
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Seen { vec4 seen[]; };
layout(binding = 1) uniform sampler2DArray stack;

void main() {
    int level = textureQueryLevels(stack), layer = textureSize(stack, 0).z;
#ifdef REPAIRED
    level--, layer--;
#endif
    seen[0] = texelFetch(stack, ivec3(0), level);
    seen[1] = texelFetch(stack, ivec3(0, 0, layer), 0);
}
