// Short kernels in the idioms of ordinary programs: vector types, flat indices, math, helpers.

kernel void axpy4(global const float4 *x, global const float4 *y, global float4 *out) {
    size_t i = get_global_id(0);
    out[i] = 2.5f * x[i] + y[i];
}

kernel void grey(global const uchar4 *in, global uchar4 *out) {
    float4 colour = convert_float4(in[get_global_id(0)]);
    uchar level = convert_uchar_sat(0.25f * colour.x + 0.5f * colour.y + 0.25f * colour.z);
    out[get_global_id(0)] = (uchar4)(level, level, level, 255);
}

kernel void flip(global const float *in, global float *out, int width) {
    int i = get_global_id(0), x = i % width, y = i / width;
    out[i] = in[y * width + width - 1 - x];
}

kernel void waves(global const float *in, global float *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = sin(8.0f * x) * cos(x) + pow(x + 1.0f, 1.5f) + tanh(x);
}

kernel void special(global const float *in, global float *out) {
    float x = in[get_global_id(0)];
    out[get_global_id(0)] = erf(x) + asin(x) + fmod(7.0f * x, 0.3f) + hypot(x, 2.0f);
}

kernel void decay(global const double *in, global double *out) {
    double x = in[get_global_id(0)];
    out[get_global_id(0)] = exp(-x) * sin(x) + log(x + 1.0);
}

kernel void xorshift(global ulong *out) {
    ulong state = get_global_id(0) + 1;
    for (int k = 0; k < 32; k++) {
        state ^= state >> 12;
        state ^= state << 25;
        state *= 0x2545f4914f6cdd1dUL;
    }
    out[get_global_id(0)] = state;
}

kernel void bits(global const uint *in, global uint *out) {
    uint word = in[get_global_id(0)];
    out[get_global_id(0)] = popcount(word) + clz(word) + (word >> (word & 7)) + (1u << (word >> 16));
}

kernel void convolve(global const float *in, constant float *weights, global float *out, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
            if (x + i >= 0 && x + i < width && y + j >= 0 && y + j < height)
                sum += in[(y + j) * width + x + i] * weights[(j + 2) * 5 + i + 2];
    out[y * width + x] = sum;
}

kernel void gemv(global const float *matrix, global const float *x, global float *out, int columns) {
    int row = get_global_id(0);
    float sum = 0.0f;
    for (int k = 0; k < columns; k++)
        sum += matrix[row * columns + k] * x[k];
    out[row] = sum;
}

typedef struct {
    float x, y, z, vx, vy, vz;
} Particle;

void advance(Particle *particle, float step) {
    particle->x += particle->vx * step;
    particle->y += particle->vy * step;
    particle->z += particle->vz * step;
}

kernel void particles(global const Particle *in, global Particle *out) {
    Particle particle = in[get_global_id(0)];
    advance(&particle, 0.5f);
    out[get_global_id(0)] = particle;
}

kernel void total(global const int *in, global int *out, local int *part, int count) {
    int me = get_local_id(0), sum = 0;
    for (int i = get_global_id(0); i < count; i += get_global_size(0))
        sum += in[i];
    part[me] = sum;
    for (int span = get_local_size(0) / 2; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < span)
            part[me] += part[me + span];
    }
    if (me == 0)
        atomic_add(out, part[0]);
}

kernel void alone(global const float *in, global float *out) {
    out[get_global_id(0)] = in[get_global_id(0)] + 1.0f;
}

kernel void gaussian(global const double *in, global double *out) {
    double u = 1.0 - in[2 * get_global_id(0)], v = in[2 * get_global_id(0) + 1];
    out[get_global_id(0)] = sqrt(-2.0 * log(u)) * cos(2.0 * M_PI * v);
}

kernel void edits(global const uchar *words, global const uchar *wanted, global int *out) {
    int first[13], second[13], *above = first, *row = second;
    for (int j = 0; j <= 12; j++)
        above[j] = j;
    for (int i = 0; i < 12; i++) {
        uchar letter = words[12 * get_global_id(0) + i];
        row[0] = i + 1;
        for (int j = 0; j < 12; j++)
            row[j + 1] = min(min(row[j], above[j + 1]) + 1, above[j] + (letter != wanted[j]));
        int *old = above;
        above = row, row = old;
    }
    out[get_global_id(0)] = above[12];
}

kernel void staged(global const float *in, global float *out) {
    local float tile[256 + 8];
    event_t copied = async_work_group_copy(tile, in + 256 * get_group_id(0), 256 + 8, 0);
    wait_group_events(1, &copied);
    float sum = 0.0f;
    for (int k = 0; k <= 8; k++)
        sum += tile[get_local_id(0) + k];
    out[get_global_id(0)] = sum / 9.0f;
}
