#include "check.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

constant half tenth = 0.1;

TEST {
    half one = 1, big = 2048, tiny = 0x1p-24h;
    HAS_TYPE(half, one + 1); HAS_TYPE(float, one + 1.f); HAS_TYPE(short2, (half2)(1) < one);
    CHECK(sizeof one == 2 && as_ushort(tenth) == 0x2e66 && as_ushort(-one) == 0xbc00);
    // Each step is rounded to the nearest even half.
    CHECK(big + one == 2048 && big + 3 == 2052 && tiny / 2 == 0 && big * big == INFINITY);
    CHECK((int)(big - one) == 2047 && (half)70000 == INFINITY && (bool)tiny && !(one - one));
    // Rounding through a float would give 1.
    CHECK((half)(1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10);
    half4 v = (half4)(1, 2, 3, 4) * 0.5h;
    v.x++;
    SAME(v, (half4)(1.5h, 1, 1.5h, 2));
    DONE;
}
