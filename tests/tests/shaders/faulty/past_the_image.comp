// --groups 1 --arg mirror={image=[4,1]} --arg counts={image=[4,1]}
#version 450
layout(local_size_x = 4) in;
layout(binding = 0, rgba8) writeonly uniform image2D mirror;
layout(binding = 1, r32ui) uniform uimage2D counts;

void main() {
    ivec2 at = ivec2(imageSize(mirror).x - gl_LocalInvocationID.x, 0);
#ifdef REPAIRED
    at.x--;
#endif
    imageStore(mirror, at, vec4(1));
    imageAtomicAdd(counts, at, 1);
}
