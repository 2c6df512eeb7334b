#version 450
layout(local_size_x = 4) in;
struct Particle { vec3 place; float mass; };
layout(binding = 0) buffer Input { float values[]; };
layout(binding = 1) buffer Output { uint count; Particle items[]; } result;
layout(push_constant) uniform Push { uint last; float scale; };
shared float tile[4];
float total = 0.0;

float twice(float x, inout int calls) {
    calls += 1;
    total += x;
    return 2.0 * x * scale;
}

void main() {
    uint i = gl_GlobalInvocationID.x;
    int calls = 0;
    tile[gl_LocalInvocationID.x] = values[i];
    barrier();
    float local = 0.0;
    for (uint k = 0; k <= last; k++) {
        float part = twice(tile[k], calls);
        if (part > 1.0)
            local += part;
    }
    result.items[i].place = vec3(i, 1, 2);
    result.items[i].mass = local;
}
