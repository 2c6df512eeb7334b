// --groups 1 --robust
#version 450
layout(local_size_x = 4) in;
shared float tile[2][4];

void main() {
    uint x = gl_LocalInvocationID.x + 1;
#ifdef REPAIRED
    x %= 4;
#endif
    tile[0][x] = 1.0;
}
