// The words of `words` count from 0, so each value shows where it was read.
// --groups 1 --arg words=range:64 --arg seen=zeros:20 --print seen
#version 450
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 1) in;
struct Pair { float first; vec3 second; };
layout(binding = 0) buffer Words { float words[]; };
layout(binding = 0, std140) buffer Padded { float singles[2]; mat2 columns; Pair pairs[2]; } padded;
layout(binding = 0, std430, row_major) buffer Rows { mat2x3 rows; layout(offset = 64) mat2 many[]; };
layout(binding = 0, scalar) buffer Tight { vec3 triples[]; };
layout(binding = 1) buffer Seen { float seen[]; };
uint next = 0;

void show(float value) { seen[next++] = value; }
void show(vec3 value) { show(value.x); show(value.y); show(value.z); }

void main() {
    int one = int(words[1]);
    show(padded.singles[one]);
    show(padded.columns[one].y);
    Pair pair = padded.pairs[one];
    show(pair.first);
    show(pair.second);
    show(rows[one]);
    mat2x3 whole = rows;
    show(whole[0]);
    show(many[2][one][0]);
    show(triples[2]);
    show(many.length());
    show(triples.length());
    rows[0] = vec3(-1, -2, -3);
    show(words[2]);
    show(words[3]);
}
