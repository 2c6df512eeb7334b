#version 450
// Gathers the values that lie above a limit.

layout(local_size_x = 4) in;
layout(constant_id = 0) const float SCALE = 1.0;

layout(binding = 0) readonly buffer Values { float values[]; };
layout(binding = 1) buffer Found {
    uint count;
    float items[];
} found;
layout(push_constant) uniform Settings {
    uint n;
    float limit;
};

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n && values[i] > limit) {
        uint slot = atomicAdd(found.count, 1);
        found.items[slot] = SCALE * values[i];
    }
}
