// --groups 2 --spec 0=3 --spec scale=0.5 --spec 2=true --arg sums=zeros:2 --print sums
#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float scale = 1.0;
layout(constant_id = 2) const bool adds_group = false;
layout(constant_id = 3) const uint each = 2;
layout(binding = 0) buffer Sums { float sums[]; };
shared float terms[gl_WorkGroupSize.x * each];

void main() {
    for (uint k = 0; k < each; k++)
        terms[gl_LocalInvocationIndex * each + k] = scale * gl_GlobalInvocationID.x;
    barrier();
    if (gl_LocalInvocationIndex != 0) return;
    float sum = adds_group ? 100.0 * gl_NumWorkGroups.x : 0.0;
    for (int k = 0; k < terms.length(); k++) sum += terms[k];
    sums[gl_WorkGroupID.x] = sum;
}
