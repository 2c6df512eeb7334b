#include "check.h"

constant float4 table[2] = {(float4)(1, 2, 3, 4), {5, 6, 7, 8}};
constant int4 mixed = (int4)((int2)(1, 2), 3, 4) * 2;

typedef float Quad __attribute__((ext_vector_type(4)));
typedef short Eight __attribute__((vector_size(16)));

float3 twice(float3 v) { return v * 2; }

TEST {
    int4 a = (int4)(1, 2, 3, 4), b = 10;
    int2 pair = {7, 8};
    SAME(a + b, (int4)(11, 12, 13, 14));
    SAME(20 - a * 2, (int4)(18, 16, 14, 12));
    SAME((int4)(pair, pair.yx), (int4)(7, 8, 8, 7));
    SAME((int8)(0, a.xyz, pair, 5, 6).odd, (int4)(1, 3, 8, 6));
    SAME(mixed, (int4)(2, 4, 6, 8));
    CHECK((int2)(5, 6).y == 6 && table[1].z == 7 && table[0].s3 == 4);

    SAME(a > 2, (int4)(0, 0, -1, -1));
    SAME(!(a - 1), (int4)(-1, 0, 0, 0));
    SAME(a - 1 && a - 2, (int4)(0, 0, -1, -1));
    SAME(0 || a - 4, (int4)(-1, -1, -1, 0));
    SAME(a > 2 ? a : b, (int4)(10, 10, 3, 4));
    SAME((int2)(1, -1) ? pair : 0, (int2)(0, 8));
    SAME(a > 2 ? 1.5f : 2.5f, (float4)(2.5f, 2.5f, 1.5f, 1.5f));
    SAME(a.x ? b : 0, b);
    SAME((int2)true, (int2)(-1, -1));
    bool truth = true;
    int2 assigned = truth;
    CHECK(((int2)(truth)).y == 1 && assigned.y == -1 && ((float2)truth).y == -1);
    HAS_TYPE(char2, (uchar2)(1) < (uchar2)(2));
    HAS_TYPE(long2, (ulong2)(1) == 1);
    HAS_TYPE(int3, (float3)(1) != 0);

    uchar4 bytes = (uchar4)(250, 1, 128, 255);
    SAME(bytes + (uchar)10, (uchar4)(4, 11, 138, 9));
    SAME(bytes << 9, (uchar4)(244, 2, 0, 254));
    SAME(as_char4(bytes) >> (char4)(1, 1, 7, 8), (char4)(-3, 0, -1, -1));
    SAME(~bytes, (uchar4)(5, 254, 127, 0));
    SAME(-a % 3, (int4)(-1, -2, 0, -1));

    a.wx = pair; SAME(a, (int4)(8, 2, 3, 7));
    a.yz += 10; SAME(a, (int4)(8, 12, 13, 7));
    a.hi.y++; a.lo.yx = a.lo; SAME(a, (int4)(12, 8, 13, 8));
    a = a.wzyx; SAME(a--, (int4)(8, 13, 8, 12)); SAME(a, (int4)(7, 12, 7, 11));
    a.even = 0; SAME(a.xxyw, (int4)(0, 0, 12, 11));
    for (int lane = 0; lane < 4; lane++) a[lane] = lane * lane;
    CHECK(a.w == 9 && (a + 1)[pair.x - 5] == 5);

    long16 wide = (long16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    SAME(wide.sFa0, (long3)(15, 10, 0));
    SAME(wide.hi.odd.lo, (long2)(9, 11));

    float3 three[2] = {1, (float3)(1, 2, 3)};
    SAME(twice(three[1]).zx, (float2)(6, 2));
    SAME(three[0], (float3)(1));
    CHECK(three[1].hi.x == 3 && sizeof three == 32 && vec_step(float3) == 4 && vec_step(a.x) == 1);
    SAME(((float2){3, 4}), (float2)(3, 4));
    HAS_TYPE(float4, (Quad)(1));
    CHECK(sizeof(Eight) == 16);
    DONE;
}
