// --groups 1 --arg total=zeros:1
#version 450
#extension GL_EXT_null_initializer : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Total { uint total[]; };
#ifdef REPAIRED
shared uint sum = {};
#else
shared uint sum;
#endif

void main() {
    atomicAdd(sum, gl_LocalInvocationIndex);
    barrier();
    if (gl_LocalInvocationIndex == 0) total[0] = sum;
}
