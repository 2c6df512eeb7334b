// --groups 1 --arg picture={image=[4,1]}
#version 450
layout(local_size_x = 4) in;
layout(binding = 0, r32f) coherent uniform image2D picture;

void main() {
    int x = int(gl_LocalInvocationID.x);
    vec4 next = imageLoad(picture, ivec2((x + 1) % 4, 0));
#ifdef REPAIRED
    memoryBarrierImage();
    barrier();
#endif
    imageStore(picture, ivec2(x, 0), next + x + 1);
}
