// --groups 1 --arg given=range:16:1 --arg seen=zeros:14 --print seen
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Given { float given[]; };
layout(binding = 1) buffer Seen { vec4 seen[]; };

vec4 flatten(mat2 m) { return vec4(m[0], m[1]); }

void main() {
    mat2x3 tall = mat2x3(given[0], given[1], given[2], given[3], given[4], given[5]);
    mat2 square = mat2(tall);
    vec2 pair = vec2(given[6], given[7]);
    seen[0] = vec4(tall * pair, 0);
    seen[1] = vec4(vec3(pair, 1) * tall, 0, 0);
    seen[2] = flatten(transpose(tall) * tall);
    seen[3] = flatten(square * 2.0 + square);
    seen[4] = flatten(outerProduct(pair, square[0]));
    seen[5] = flatten(matrixCompMult(square, square));
    mat2 even = mat2(given[1], 0, given[2], given[3]);
    seen[6] = flatten(inverse(even));
    mat3 three = mat3(given[1], 0, 0, given[0], given[3], 0, given[2], given[4], given[0]);
    mat4 four = mat4(three);
    four[3] = vec4(given[5], 0, given[0], given[1]);
    seen[7] = vec4(determinant(even), determinant(three), determinant(four), 0);
    seen[8] = vec4(inverse(three)[2], 0);
    mat4 identity = four * inverse(four);
    for (int column = 0; column < 4; column++) seen[9 + column] = abs(identity[column]);
    seen[13] = vec4((tall * square)[1], 0);
}
