// --groups 1 --arg cells=zeros:4 --arg seen=zeros:4
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) coherent buffer Cells { uint cells[]; };
layout(binding = 1) buffer Seen { uint seen[]; };

void main() {
    uint i = gl_LocalInvocationIndex;
    cells[i] = i + 1;
#ifdef REPAIRED
    memoryBarrierBuffer();
#endif
    barrier();
    seen[i] = cells[3 - i];
}
