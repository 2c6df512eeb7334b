typedef struct { float2 at; int age; } Thing;
constant int steps[3] = {5, 6, 7};

float last(global const float *row, int *count) {
    return row[*count - 1];
}

kernel void spread(global float *out, global Thing *things) {
    local int tile[2][4];
    int i = get_global_id(0), count = 1;
    tile[i / 4 % 2][i % 4] = steps[i % 3];
    things[i].age = i;
    out[i] = i == 2 ? NAN : 10 * i;
    global float *own = out + i, *end = out + 8, *before = out - 1, *none = 0;
    global int *age = &things[i].age;
    global char *byte = (global char *)own + 1;
    constant char *word = "word";
    things[i].at.y = last(own, &count);
}
