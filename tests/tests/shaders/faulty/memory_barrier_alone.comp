// --groups 1 --arg values=range:4:1
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { uint values[]; };
shared uint staged[4];

void main() {
    uint i = gl_LocalInvocationIndex;
    staged[i] = values[i];
    memoryBarrierShared();
#ifdef REPAIRED
    barrier();
#endif
    values[i] = staged[3 - i];
}
