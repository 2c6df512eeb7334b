// Kernels whose work-items do not march in step: sorting, sparse access, gathers, divergent loops.

kernel void bitonic(global const int *in, global int *out, local int *keys) {
    uint me = get_local_id(0), count = get_local_size(0);
    keys[me] = in[get_global_id(0)];
    for (uint run = 2; run <= count; run *= 2)
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = me ^ gap;
            if (other > me) {
                int low = keys[me], high = keys[other];
                if ((low > high) == ((me & run) == 0)) {
                    keys[me] = high;
                    keys[other] = low;
                }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = keys[me];
}

kernel void insertion(global const int *in, global int *out) {
    int keys[12], base = get_global_id(0) * 12;
    for (int i = 0; i < 12; i++) {
        int key = in[base + i], j = i;
        for (; j > 0 && keys[j - 1] > key; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
    for (int i = 0; i < 12; i++)
        out[base + i] = keys[i];
}

kernel void spmv(global const int *lengths, global const int *columns, global const float *values,
                 global const float *x, global float *out) {
    int row = get_global_id(0), start = row * 32;
    float sum = 0.0f;
    for (int k = start; k < start + lengths[row]; k++)
        sum += values[k] * x[columns[k]];
    out[row] = sum;
}

kernel void gather(global const int *from, global const float *in, global float *out, int count) {
    int i = get_global_id(0);
    if (i < count)
        out[i] = in[from[i]];
}

kernel void search(global const int *tree, global const int *keys, global int *out, int size) {
    int key = keys[get_global_id(0)], node = 1;
    while (node < size)
        node = 2 * node + (tree[node] < key);
    out[get_global_id(0)] = node;
}

kernel void collatz(global int *out) {
    ulong n = get_global_id(0) + 1;
    int steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

kernel void scan(global const int *in, global int *out, local int *sums) {
    int me = get_local_id(0);
    sums[me] = in[get_global_id(0)];
    for (int gap = 1; gap < get_local_size(0); gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int left = me >= gap ? sums[me - gap] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += left;
    }
    out[get_global_id(0)] = sums[me];
}

kernel void transpose(global const float *in, global float *out) {
    local float tile[16][17];
    int x = get_local_id(0), y = get_local_id(1), size = get_global_size(0);
    tile[y][x] = in[get_global_id(1) * size + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 16 + y) * size + get_group_id(1) * 16 + x] = tile[x][y];
}

kernel void stencil(global const double *in, global double *out) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), at = y * width + x;
    if (x == 0 || y == 0 || x == width - 1 || y == get_global_size(1) - 1)
        return;
    out[at] = 0.25 * (in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
}

kernel void kmeans(global const float4 *points, global const float4 *centres, global int *out, int count) {
    float4 point = points[get_global_id(0)];
    float best = INFINITY;
    int nearest = 0;
    for (int k = 0; k < count; k++) {
        float4 gap = fabs(point - centres[k]);
        float far = gap.x + gap.y + gap.z + gap.w;
        if (far < best) {
            best = far;
            nearest = k;
        }
    }
    out[get_global_id(0)] = nearest;
}
