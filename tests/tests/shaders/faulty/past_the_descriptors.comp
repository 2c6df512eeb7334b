// --groups 3 --arg planes[0]=zeros:3 --arg planes[1]=zeros:3
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Plane { float value[]; } planes[2];

void main() {
    uint plane = gl_WorkGroupID.x;
#ifdef REPAIRED
    plane %= 2;
#endif
    planes[plane].value[gl_WorkGroupID.x] = 1.0;
}
