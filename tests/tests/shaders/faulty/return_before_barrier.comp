// --groups 1 --arg count=3
#version 450
layout(local_size_x = 4) in;
layout(push_constant) uniform Sizes { uint count; };

void main() {
#ifndef REPAIRED
    if (gl_GlobalInvocationID.x >= count) return;
#else
    if (gl_WorkGroupID.x >= count) return;
#endif
    barrier();
}
