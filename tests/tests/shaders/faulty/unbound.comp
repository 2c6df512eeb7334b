// --groups 2 --arg planes[0]=zeros:1 --arg planes[1]=null
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Plane { float value[]; } planes[2];

void main() {
#ifdef REPAIRED
    if (gl_WorkGroupID.x == 0)
#endif
        planes[gl_WorkGroupID.x].value[0] = 1.0;
}
