// The mode is DenormFlushToZero, for floats of 32 bits.
// --groups 1 --arg values=1e-37,-1e-37,1 --print values
#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4465], 4460, 32);
layout(local_size_x = 3) in;
layout(binding = 0) buffer Values { float values[]; };

void main() {
    values[gl_LocalInvocationIndex] *= 0.03125;
}
