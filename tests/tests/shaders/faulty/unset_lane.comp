// --groups 1 --arg colours=zeros:1
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Colours { vec4 colours[]; };

void main() {
    vec4 colour;
    colour.rgb = vec3(0.5);
#ifdef REPAIRED
    colour.a = 1.0;
#endif
    colours[0] = colour;
}
