// --groups 1 --checks all --arg values=2147483647,0
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Values { int values[]; };

void main() {
    int wrapped = values[0] + 1;
#ifdef REPAIRED
    values[1]++;
#endif
    values[0] = wrapped / values[1];
}
