// --groups 1 --arg picked=zeros:4
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Picked { float picked[]; };
float weights[3] = float[](0.25, 0.5, 0.25);

float weight(uint tap) {
    return weights[tap];
}

void main() {
    uint tap = gl_LocalInvocationIndex;
#ifdef REPAIRED
    tap = min(tap, 2);
#endif
    picked[gl_LocalInvocationIndex] = weight(tap);
}
