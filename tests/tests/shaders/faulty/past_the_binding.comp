// --groups 2 --arg points=zeros:6 --arg count=6
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Points { vec4 points[]; };
layout(push_constant) uniform Sizes { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
#ifdef REPAIRED
    if (i >= count) return;
#endif
    points[i] = vec4(count);
}
