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

KERNEL(printing) {
    local int shared[64];
    int me = get_local_linear_id();
    for (int turn = 0; turn < (in[ME] & 3); turn++)
        printf("%d in turn %d\n", ME, turn);
    shared[me] = in[ME];
    if (ME % 3 == 0)
        printf("%s %d\n", ME & 1 ? "odd" : "even", ME);
    barrier(CLK_LOCAL_MEM_FENCE);
    printf("%d after %d\n", ME, shared[0]);
}

KERNEL(either_allocation) {
    local int near[64];
    int own[3] = {ME, 1, 2}, other[5] = {3, 4, ME}, me = get_local_linear_id();
    near[me] = 7;
    int *some[] = {own, other + 1, near + me, out + 4 * ME + 1};
    int *chosen = some[in[ME] & 3];
    *chosen += 5;
    global const int *from = in[ME] & 4 ? in + ME : out + 4 * ME + 2;
    out[4 * ME] = *chosen + *from + own[0] * other[1] + (chosen == own) + (some[1] - other);
}

KERNEL(ids) {
    uint axis = in[ME] & 3;
    out[4 * ME] = get_global_id(axis) + 1000 * get_local_id(axis);
    out[4 * ME + 1] = get_group_id(0) + 1000 * get_group_id(1);
    out[4 * ME + 2] = get_local_linear_id() + 1000 * get_local_size(0);
    out[4 * ME + 3] = get_sub_group_id() + 1000 * get_sub_group_local_id() + (get_local_id(0) < 32);
}

KERNEL(collectives) {
    int x = in[ME];
    float sum = sub_group_reduce_add(x * 0.1f) + work_group_scan_inclusive_add(x * 0.3f);
    out[4 * ME] = as_int(sum) + sub_group_scan_exclusive_max(x) + sub_group_any(x & 64);
    out[4 * ME + 1] = sub_group_shuffle(x, (uint)x % get_sub_group_size()) + sub_group_broadcast(x, 0);
    out[4 * ME + 2] = work_group_reduce_min((long)x << 20) >> 20;
    out[4 * ME + 3] = sub_group_scan_inclusive_add((uchar)x) + sub_group_reduce_max(x * 0.5);
}

int vote(int x) {
    return x & 8 ? sub_group_ballot(x & 16).x : sub_group_non_uniform_scan_inclusive_add(x);
}

KERNEL(parted_sub_groups) {
    int x = in[ME], sum = 0;
    for (int turn = 0; turn < (x & 3); turn++) {
        if (x >> turn & 4) continue;
        sum += vote(x + turn);
        for (int more = 0; more < (x >> 5 & 3); more++)
            sum ^= sub_group_broadcast_first(x + more);
        if (sub_group_elect()) printf("%d leads turn %d\n", ME, turn);
    }
    if (x & 1) out[4 * ME + 1] = sub_group_clustered_reduce_add(x, 1) + vote(sum);
    out[4 * ME] = sum + sub_group_non_uniform_reduce_max(x);
}

// Every work-item comes to each wait, but only the data shows that.
KERNEL(guarded_waits) {
    local int shared[64];
    int me = get_local_linear_id(), sum = in[ME];
    if (sum < 0) return;
    for (int turn = 0; turn < 3 + (in[ME] >> 30); turn++) {
        shared[me] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += shared[me / 2];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (sum & 1) sum += sub_group_non_uniform_reduce_add(sum);
        sum += sub_group_reduce_add(sum) + sub_group_shuffle(sum, 0);
    }
    out[4 * ME] = sum;
}

KERNEL(retried_swaps) {
    volatile global int *total = out + (in[ME] & 3);
    int seen = atomic_or(total, 0), before;
    do before = seen;
    while ((seen = atomic_cmpxchg(total, before, before + ME)) != before);
}

KERNEL(copies) {
    local int shared[64];
    int count = get_local_size(0), row = ME - get_local_id(0) - get_local_id(1) * get_global_size(0);
    event_t done = async_work_group_copy(shared, in + row, count, 0);
    wait_group_events(1, &done);
    out[4 * ME] = shared[count - 1 - get_local_id(0)];
}

KERNEL(unrolled_arrays) {
    int table[4][3], sum = 0;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 3; j++) {
            table[i][j] = in[ME + i] * j;
            if (in[ME + j] & 1) continue;
            table[i][j] += sum++;
        }
    for (int i = 3; i >= 0; i--) {
        if (table[i][2] & 8) break;
        sum += table[i][1] - table[3 - i][0];
    }
    out[4 * ME] = sum;
}

KERNEL(faulty_divergence) {
    int x = in[ME], kept[3] = {x, 1, 2};
    for (int turn = 0; turn < (x & 3); turn++) {
        printf("%d waits in turn %d\n", ME, turn);
        if (x & 4) barrier(CLK_LOCAL_MEM_FENCE);
        else kept[turn] += work_group_reduce_add(x);
        if (x & 8) kept[0] += sub_group_scan_inclusive_add(x);
        if (x & 16) kept[1] += sub_group_non_uniform_reduce_add(x);
        if (x & 32) return;
    }
    out[4 * ME] = kept[0] + kept[1] + kept[(uint)x % 3];
}

KERNEL(faulty_collectives) {
    int x = in[ME], sometimes, few[2] = {1, 2}, many[6] = {0};
    if (x & 24) sometimes = 1;
    out[4 * ME] = sub_group_scan_inclusive_add(sometimes);
    out[4 * ME + 1] = sub_group_broadcast(x, x & 1) + sub_group_broadcast(x, 40);
    out[4 * ME + 2] = sub_group_shuffle(x, x & 63);
    out[4 * ME + 3] = (x & 1 ? few : many)[x >> 1 & 3];
}

KERNEL(narrow_vectors) {
    uchar4 bytes = ((global const uchar4 *)in)[ME] + vload4(in[ME] & 255, (global const uchar *)in).wzyx;
    short2 shorts = vload2(0, (global const short *)in + ME) + convert_short2(vload2(ME, (global const char *)in));
    int2 pair = vload2(ME / 2, in) + vload2(get_local_id(0), in);
    uchar16 all = (uchar16)(bytes, as_uchar4(shorts), as_uchar8(pair)) >> (uchar)(ME & 3);
    if (ME % 40) vstore16(all, ME, (global uchar *)out);
    else vstore3(bytes.xyz, 0, (global uchar *)out + 16 * ME + 1);
}

KERNEL(pairs_and_halves) {
    float2 halves = vload_half2(ME, (global const half *)in), floats = as_float2(vload2(ME / 2, in) * 0x9e3779b);
    vstore2((int2)(as_int(halves.x), ME), ME, out);
    vstore_half4((float4)(floats, halves * 1.0009f), ME, (global half *)(out + 1536));
}

KERNEL(guarded_sub_groups) {
    int x = in[ME];
    if (x < 0) return;
    for (int turn = 0; turn < 3; turn++) {
        if (x & 2) x += sub_group_non_uniform_scan_exclusive_add(x & 255);
        x ^= sub_group_shuffle(x, (get_sub_group_local_id() + 1) % get_sub_group_size());
    }
    out[4 * ME] = x + sub_group_reduce_max(x);
}

// Only some sub-groups diverge.
KERNEL(faulty_sub_groups) {
    int x = in[ME];
    for (int turn = 0; turn < 3; turn++) {
        if (x & 2) x += sub_group_non_uniform_reduce_add(x & 255);
        if (x % 61 == 0) continue;
        x += sub_group_scan_inclusive_add(x & 255);
    }
    out[4 * ME] = x;
}

// Most batches reach neighbours, and those at the end of a row do not.
KERNEL(nearly_neighbours) {
    int me = ME, width = 100 + (in[0] & 1);
    size_t id = me;
    int sum = in[min(me + 3, 700)] + 3 * in[max(me - 40, 0)] + 5 * in[me / width * 90 + me % width];
    if (in[me] & 3)
        sum += in[id % width + 7] + ((global const uchar *)in)[(id & 127) + 1];
    out[(me + 300) % 768] = sum;
    ((global int2 *)out)[384 + (me ^ 64) / 256 * 256 + (me ^ 64) % 256] = (int2)(sum, me);
}

KERNEL(faulty_neighbours) {
    out[4 * ME] = in[min(ME + 300, 1030)] + in[max(ME - 20, -3)];
}

// Each bound parts the lanes of a batch somewhere else.
KERNEL(compared_ids) {
    size_t id = get_global_id(0);
    for (int turn = 0; turn < 7 + (in[0] >> 30); turn++) {
        long bound = turn == 3 ? in[0] % 50 : turn == 4 ? 1L << 32 | 3 : turn * 9 - 5;
        if (id < bound) out[4 * ME] += 1 << turn;
        if ((int)id >= (int)bound && id != 9) out[4 * ME + 1] += 1 << turn;
        if ((long)id <= bound || id == turn) out[4 * ME + 2] += 1 << turn;
        if ((uint)bound < (uint)id && in[1] > turn) out[4 * ME + 3] += 1 << turn;
    }
}

KERNEL(chosen_arrays) {
    short first[4], second[4], third[6] = {1, 2, 3};
    short *from = first, *to = second;
    for (int k = 0; k < 4; k++)
        first[k] = in[ME + k];
    for (int turn = 0; turn < 2 + (in[0] & 1); turn++) {
        for (int k = 0; k < 4; k++)
            to[k] = from[k] + 3 * from[(k + in[ME]) & 3];
        short *old = from;
        from = to, to = old;
    }
    short *own = in[ME] & 4 ? from : third;
    own[in[ME + 1] & 3] += 7;
    out[4 * ME] = own[1] + 5 * first[2] + third[in[ME] & 3];
}

KERNEL(faulty_choices) {
    int small[2] = {1, 2}, large[4];
    large[1] = 3;
    int *own = ME % 8 == 1 ? 0 : ME & 2 ? small : large;
    out[4 * ME] = own[(ME + ME / 8) & 3];
}

KERNEL(spaced_copies) {
    local int tile[128];
    int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
    event_t event = async_work_group_strided_copy(tile, in + get_group_id(0), 64, 3, 0);
    event = async_work_group_copy(tile + 64, in + 500, 64, event);
    wait_group_events(1, &event);
    ((global uchar *)out)[3 * ME] = tile[me] + tile[127 - me];
}

// Some lanes are idle, and some have arguments that the quick formulas leave to the slow ones.
KERNEL(math_functions) {
    float x = (in[ME] - 300000) * (ME % 5 ? 1e-5f : 1.0f);
    double y = ME % 7 ? x : 0.0;
    if (in[ME] & 6) {
        out[4 * ME] = as_int(sin(x) + asinh(x) + pown(x, ME % 4));
        out[4 * ME + 1] = as_int2(pow(fabs(y), ME % 3 ? 3.0 : -1.5) * cos(y)).x ^ ilogb(y);
    }
    out[4 * ME + 2] = as_int2(erf(y) + ldexp(y, ME)).x;
}

kernel void hanging(int step) {
    if (ME != 5) return;
    printf("%d starts\n", ME);
    for (int at = 0; at < 10; at += step) {}
}

// The lanes that take no part would be out of bounds.
KERNEL(idle_lanes) {
    local short2 few[3];
    int me = get_local_linear_id();
    if (me < 3) few[me] = (short2)(in[ME], ME);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me >= 1 && me < 3) out[4 * ME] = few[me - 1].x + few[me - 1].y;
    if (ME >= 5) out[4 * ME + 1] = in[ME - 5] + ((global const long *)in)[(ME - 5) & 255];
}
