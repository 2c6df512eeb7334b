// Control flow and addressing that are hard in vector lanes. Each kernel takes 768 work-items, and
// each work-item owns four words of `out`.

#define KERNEL(name) kernel void name(global const int *in, global int *out)
#define ME ((int)(get_global_id(1) * get_global_size(0) + get_global_id(0)))

KERNEL(nested_exits) {
    int sum = 0, i, j = -1;
    for (i = 0; i < 9; i++) {
        for (j = 0; j < (in[ME] & 7); j++) {
            if ((in[ME + j] & 15) == 3) goto done;
            if (in[ME + i] & 2) continue;
            if (i + j == 9) break;
            sum += i * j + 1;
        }
        if (sum > 40) return;
    }
done:
    vstore3((int3)(sum, i, j), 0, out + 4 * ME);
}

KERNEL(falling_cases) {
    int x = in[ME];
    for (int turn = 0; turn < 4; turn++)
        switch ((x >> turn) & 7) {
        case 0: x += 3;
        case 1: case 4: x *= 5; break;
        case 2: continue;
        case 6: out[4 * ME + 1] = turn; return;
        default: x ^= turn;
        }
    out[4 * ME] = x;
}

// Lanes that have left the loop still need the array that the others declare again.
KERNEL(array_in_a_loop) {
    for (int turn = 0; turn < 8; turn++) {
        short seen[5] = {0};
        seen[(uint)in[ME + turn] % 5] = turn + 1;
        if (in[ME] >> turn & 1) {
            out[4 * ME] = seen[(uint)in[ME] % 5] + 16 * seen[turn % 5];
            break;
        }
    }
}

KERNEL(mixed_private) {
    struct { uchar tag[3]; long wide[2]; float part; } s = {0};
    s.tag[(uint)in[ME] % 3] = ME;
    s.wide[in[ME] & 1] = (long)in[ME] << 20;
    out[4 * ME] = s.tag[1] + (s.wide[ME & 1] >> 24);
}

KERNEL(backwards) {
    global const int *end = in + 768;
    out[4 * ME] = end[-ME - 1] + in[767 - ME] + end[-(in[ME] & 255) - 1];
    ((global uchar *)out)[16 * ME + 5] = ((global const uchar *)in)[ME];
    ((global short *)out)[8 * ME + 4] = ((global const short *)in)[ME];
}

KERNEL(swapped_pointers) {
    local int first[64], second[64];
    local int *from = first, *to = second;
    int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    from[me] = in[ME];
    for (int gap = 1; gap < 64; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[me] = from[me] + (me >= gap ? from[me - gap] : 0);
        local int *old = from;
        from = to, to = old;
    }
    out[4 * ME] = from[me];
}

KERNEL(faulty_overruns) {
    int tail[4] = {1, 2, 3, 4};
    out[4 * ME] = in[ME + 300] + in[ME - 5] + in[in[ME] & 2047] + tail[in[ME] & 7];
    out[4 * ME + 1] = in[ME + 0x7ffffff0] + in[(long)in[ME] << 30];
    if (ME % 7 == 3)
        out[4 * 768 + ME] = in[4096];
}

KERNEL(faulty_values) {
    int sometimes, few[4];
    if (in[ME] & 8) sometimes = 1;
    few[ME & 3] = 1;
    out[4 * ME] = sometimes;
    out[4 * ME + 1] = few[in[ME] & 3];
    out[4 * ME + 2] = 1000 / (in[ME + 1] & 3);
    out[4 * ME + 3] = *(global const int *)((global const char *)in + ME);
}
