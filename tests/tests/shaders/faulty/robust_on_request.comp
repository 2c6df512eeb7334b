// --groups 1 --robust --checks default,robust-access --arg values=range:3
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { float values[]; };

void main() {
#ifdef REPAIRED
    if (gl_LocalInvocationIndex < values.length())
#endif
        values[gl_LocalInvocationIndex] = 1.0;
}
