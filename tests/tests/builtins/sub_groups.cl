// Each kernel checks itself, and prints only what is wrong. It counts the work-items that end.
#define EQUAL(actual, expected) do { \
        double found = (actual), wanted = (expected); \
        if (found != wanted) printf("line %d, id %u: %g, not %g\n", __LINE__, id, found, wanted); \
    } while (0)
#define TEST(name, width) __attribute__((intel_reqd_sub_group_size(width))) \
    kernel void name(global uint *ended)
#define START uint id = get_sub_group_local_id()
#define END atomic_inc(ended)

TEST(shuffles, 8) {
    START;
    EQUAL(sub_group_shuffle(10.5 * id, 7 - id), 10.5 * (7 - id));
    EQUAL(sub_group_shuffle_xor((char)-id, 5), -(int)(id ^ 5));
    int up = sub_group_shuffle_up(id, 2), down = sub_group_shuffle_down((half)id, 3);
    if (id >= 2) EQUAL(up, id - 2);
    if (id < 5) EQUAL(down, id + 3);
    EQUAL(sub_group_rotate(id, 3), (id + 3) % 8);
    EQUAL(sub_group_rotate(id, -11), (id + 5) % 8);
    EQUAL(sub_group_clustered_rotate(id, 1, 4), id % 4 == 3 ? id - 3 : id + 1);
    EQUAL(sub_group_broadcast((short3)(1, 2, id), 6).z, 6);
    EQUAL(sub_group_non_uniform_broadcast((long2)(id, -1), 4).x, 4);
    EQUAL(intel_sub_group_shuffle((float2)(0, id), id / 2).y, id / 2);
    EQUAL(intel_sub_group_shuffle_xor(id, 1), id ^ 1);
    EQUAL(intel_sub_group_shuffle_down(id, id + 8, 5), id + 5);
    EQUAL(intel_sub_group_shuffle_up((int)id - 8, (int)id, 5), (int)id - 5);
    END;
}

TEST(arithmetic, 8) {
    START;
    EQUAL(sub_group_reduce_add((uchar)100), 800 % 256);
    EQUAL(intel_sub_group_scan_exclusive_max((short)id), id ? (int)id - 1 : SHRT_MIN);
    EQUAL(sub_group_clustered_reduce_add(id, 4), id < 4 ? 6 : 22);
    if (id % 2) {
        EQUAL(sub_group_non_uniform_reduce_mul((float)id), 105);
        EQUAL(sub_group_non_uniform_scan_exclusive_mul(2.0), 1 << id / 2);
        EQUAL(sub_group_non_uniform_scan_inclusive_or(1 << id), 0xaa & ((2 << id) - 1));
        EQUAL(sub_group_non_uniform_scan_exclusive_and((uchar)id), id == 1 ? 255 : 1);
        EQUAL(sub_group_non_uniform_reduce_xor(id + 1), 8);
        EQUAL(sub_group_non_uniform_scan_inclusive_logical_xor(id), id % 4 == 1);
        EQUAL(sub_group_non_uniform_scan_exclusive_logical_and(0), id == 1);
        EQUAL(sub_group_clustered_reduce_min(id, 4), id < 4 ? 1 : 5);
        EQUAL(sub_group_clustered_reduce_logical_or(id == 3, 4), id < 4);
        EQUAL(sub_group_non_uniform_all(id % 2), 1);
        EQUAL(sub_group_non_uniform_any(id == 2), 0);
        EQUAL(sub_group_non_uniform_all_equal(id == 1 ? 0.0f : -0.0f), 1);
        EQUAL(sub_group_non_uniform_all_equal(NAN), 0);
        EQUAL(sub_group_elect(), id == 1);
        EQUAL(sub_group_broadcast_first(id * 3), 3);
    }
    END;
}

TEST(ballots, 128) {
    START;
    uint4 thirds = sub_group_ballot(id % 3 == 1);
    EQUAL(all(thirds == (uint4)(0x92492492, 0x24924924, 0x49249249, 0x92492492)), 1);
    EQUAL(sub_group_ballot_bit_count(thirds), 43);
    EQUAL(sub_group_ballot_inclusive_scan(thirds), (id + 2) / 3);
    EQUAL(sub_group_ballot_exclusive_scan(thirds), (id + 1) / 3);
    EQUAL(sub_group_inverse_ballot(thirds), id % 3 == 1);
    EQUAL(sub_group_ballot_bit_extract(thirds, 127 - id), id % 3 == 0);
    EQUAL(sub_group_ballot_find_lsb(get_sub_group_ge_mask()), id);
    EQUAL(sub_group_ballot_find_msb(get_sub_group_le_mask()), id);
    EQUAL(sub_group_ballot_bit_count(get_sub_group_gt_mask()), 127 - id);
    EQUAL(sub_group_ballot_bit_count(get_sub_group_lt_mask()), id);
    EQUAL(get_sub_group_eq_mask()[id / 32], 1u << id % 32);
    END;
}

uint active(void) { return sub_group_ballot(1).x; }

uint active_unless(bool leaves) {
    if (leaves) return 0;
    return active();
}

TEST(reconvergence, 8) {
    START;
    EQUAL(id < 3 ? active() : active(), id < 3 ? 0x07 : 0xf8);
    EQUAL(active_unless(id % 2), id % 2 ? 0 : 0x55);
    EQUAL(active(), 0xff);
    // Each takes part in one iteration only, though all wait at the same call.
    for (uint i = 0; i < 4; i++) {
        if (i != id / 2) continue;
        EQUAL(active(), 3 << 2 * i);
    }
    for (uint i = 0; i < id; i++)
        for (uint j = 0; j <= i; j++)
            EQUAL(active(), 0xfe << i & 0xff);
    EQUAL(active(), 0xff);
    // What precedes a `break` still belongs to its iteration.
    for (;;) {
        if (sub_group_broadcast_first(id % 3) != id % 3) continue;
        EQUAL(active(), 0x49 << id % 3 & 0xff);
        break;
    }
    switch (id) {
    case 0: EQUAL(active(), 1); break;
    case 1:
    case 2: EQUAL(active(), 6);
    }
    uint left = id;
again:
    EQUAL(active(), 0xff << (id - left) & 0xff);
    if (left--) goto again;
    if (id == 5) EQUAL(active(), 0x20);
    EQUAL(sub_group_reduce_add(1), 8);
    barrier(CLK_LOCAL_MEM_FENCE);
    END;
    if (id < 6) return;
    EQUAL(active(), 0xc0);
}

// Each sub-group waits for the one after it.
TEST(forward_progress, 8) {
    START;
    local atomic_uint turn;
    if (get_local_id(0) == 0) atomic_init(&turn, get_num_sub_groups() - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) {
        while (atomic_load(&turn) != get_sub_group_id()) {}
        atomic_fetch_sub(&turn, 1);
    }
    END;
}

TEST(dot_products, 1) {
    START;
    char4 s = (char4)(-128, 127, -1, 2);
    uchar4 u = (uchar4)(255, 1, 2, 3);
    EQUAL(dot(s, s), 32518);
    EQUAL(dot(u, u), 65039);
    EQUAL(dot(u, s), -32509);
    EQUAL(dot_acc_sat(s, u, INT_MIN + 5), INT_MIN);
    EQUAL(dot_acc_sat(u, u, UINT_MAX - 5), UINT_MAX);
    EQUAL(dot_4x8packed_su_int(as_uint(s), as_uint(u)), -32509);
    EQUAL(dot_4x8packed_uu_uint(as_uint(s), as_uint(u)), 33283);
    EQUAL(dot_acc_sat_4x8packed_ss_int(as_uint(s), as_uint(s), -18), 32500);
    EQUAL(dot_acc_sat_4x8packed_us_int(as_uint(u), as_uint(s), 9), -32500);
    END;
}

__attribute__((intel_reqd_sub_group_size(4)))
kernel void buffer_blocks(global const uint *in, global ushort *out) {
    uint2 rows = intel_sub_group_block_read2(in + 1);
    intel_sub_group_block_write_us2(out, convert_ushort2(rows.yx));
}

__attribute__((intel_reqd_sub_group_size(4)))
kernel void image_blocks(read_only image2d_t in, write_only image2d_t out) {
    uint2 rows = intel_sub_group_block_read2(in, (int2)(4, 0));
    printf("%v2hlu %x\n", rows, intel_sub_group_block_read_us(in, (int2)(3, 1)));
    intel_sub_group_block_write2(out, (int2)(4, 1), rows);
}

#define PRINT_SIZES if (get_local_id(0) == 0) printf("%u %u\n", get_max_sub_group_size(), get_sub_group_size())
kernel void any_size(void) { PRINT_SIZES; }
__attribute__((intel_reqd_sub_group_size(16))) kernel void intel_size(void) { PRINT_SIZES; }
__attribute__((qcom_reqd_sub_group_size("half"))) kernel void adreno_size(void) { PRINT_SIZES; }

kernel void too_wide(global uint *out) { out[get_global_id(0)] = sub_group_ballot(1).x; }
