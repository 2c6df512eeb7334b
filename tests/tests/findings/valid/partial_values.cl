// --global 512 --local 64 --arg out=uninit:512 --arg points=uninit:512 --arg cells=uninit:512
typedef struct { char tag; double weight; short unset; } Record;
typedef struct { char tag; union { uchar byte; int word; }; } Cell;

Record make(int i) {
    Record record;
    record.tag = i;
    record.weight = 0.5;
    return record;
}

int first(int used, int unused) { return used; }

kernel void partial(global float *out, global float3 *points, global Cell *cells) {
    int i = get_global_id(0), maybe, never, exponent;
    if (i % 2)
        maybe = 3;
    float sum = (i % 2 ? maybe : 0) + first(i, never) + make(i).weight;
    sum += select(0, maybe, i % 2) + (i % 2 && maybe > 2);

    float4 v, w;
    v.xy = 1;
    v.z = frexp(sum, &exponent);
    w = v * 2 + sqrt(v);
    sum += length(w.xyz) + cross(v, v).x + exponent + convert_int4(w).y + as_uint4(v).x;
    points[i] = w.xyz;

    int few[8], copy[8];
    for (int k = 0; k <= i % 8; k++)
        few[k] = k;
    for (int k = 0; k < 8; k++)
        copy[k] = few[k];
    sum += copy[i % 8] + vload4(0, few).x;

    Cell cell;
    cell.tag = 1;
    cell.byte = 2;
    cells[i] = cell;
    out[i] = sum + cells[i].byte;
}
