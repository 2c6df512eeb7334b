// --groups 1
#version 450
#extension GL_EXT_debug_printf : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1) in;

void main() {
    uint one = gl_NumWorkGroups.x;
    debugPrintfEXT("plain, 100%%\n");
    debugPrintfEXT("%d %u %#x %05i|%-4o|\n", -int(one), one, 255 * one, 42 * one, 8 * one);
    debugPrintfEXT("%v3u (%1.2v2f) %e\n", gl_NumWorkGroups, vec2(one) / 4.0, 1500.0 * one);
    debugPrintfEXT("%lu %lx %ul %v2ld\n", uint64_t(one) << 40, uint64_t(one) << 40, uint64_t(one), i64vec2(-1, one));
    debugPrintfEXT("%f %f %d %u %d\n", double(one) / 8.0, float16_t(one), int8_t(-int(one)), uint16_t(one), one == 1);
    debugPrintfEXT("bits %x, no %s, missing %d\n", float(one));
}
