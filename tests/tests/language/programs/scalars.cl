#include "check.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

enum small { LOW = -1, MIDDLE, HIGH = 10, NEXT };
enum wide { HUGE_ONE = 0x100000000, HUGE_TWO };

int count(int *calls, int value) { ++*calls; return value; }

TEST {
    char c = -100; uchar uc = 200; short s = -30000; ushort us = 60000;
    int i = -7; uint u = 7; long l = -(1L << 40); ulong ul = ~0UL;
    float f = 2.5f; double d = -0.75;

    HAS_TYPE(int, c + uc); HAS_TYPE(int, -us); HAS_TYPE(uint, i + u); HAS_TYPE(long, u + l);
    HAS_TYPE(ulong, l + ul); HAS_TYPE(float, ul + f); HAS_TYPE(double, f * 1.0); HAS_TYPE(int, f < d);
    HAS_TYPE(int, uc << l); HAS_TYPE(uint, 0x80000000); HAS_TYPE(long, 2147483648); HAS_TYPE(int, 'a');
    CHECK(c + uc == 100 && us + us == 120000 && s * 2 == -60000);
    CHECK(i / 2 == -3 && i % 2 == -1 && (uint)i / 2 == 0x7ffffffc && i >> 1 == -4);
    CHECK(!(i < u) && l < u && ul > 0 && ul + 1 == 0);
    CHECK(u << 33 == 14 && (ulong)u << 33 == 7UL << 33 && uc << 8 == 51200);
    CHECK(~uc == -201 && !uc == 0 && !!f == 1 && +c == -100);
    CHECK((int)f == 2 && (int)-f == -2 && (uchar)i == 249 && (long)(uint)i == 4294967289L);
    CHECK((float)ul == 0x1p64f && (double)l == -0x1p40 && (ulong)0x1p63 == 1UL << 63);
    CHECK(as_uint(-(f - f)) == 0x80000000 && (float)0.1 == 0.1f && 0.1f != 0.1);

    float nan = NAN;
    CHECK(nan != nan && !(nan == nan) && !(nan < f) && !(nan >= f) && nan && INFINITY > FLT_MAX);

    CHECK(__builtin_clz(uc) == 24 && __builtin_popcountl(ul) == 64 && __builtin_fabsf(d) == 0.75f);

    bool b = 256;
    CHECK(b == 1 && (bool)0.5f == 1 && (bool)(l << 24) == 0 && sizeof b == 1);
    b += 1; CHECK(b == 1);

    uc += 100; CHECK(uc == 44);
    c -= 100; CHECK(c == 56);
    i *= f; CHECK(i == -17);
    us >>= 17; CHECK(us == 0);
    u %= 4; u |= 8; u ^= 1; u &= 14; CHECK(u == 10);
    CHECK(i++ == -17 && i == -16 && --i == -17);
    f++; CHECK(f == 3.5f);
    CHECK((s = 0x18000) == -32768);

    int calls = 0;
    CHECK((count(&calls, 0) && count(&calls, 1)) == 0 && calls == 1);
    CHECK((count(&calls, 2) || count(&calls, 1)) == 1 && calls == 2);
    CHECK((calls ? count(&calls, 5) : count(&calls, 6)) == 5 && calls == 3);
    CHECK((count(&calls, 9) ?: 1) == 9 && calls == 4);
    CHECK(sizeof count(&calls, 0) == 4 && calls == 4);
    CHECK((calls++, calls++, calls) == 6);
    int both = calls > 1 && calls < 3, either = 0 || calls;
    CHECK(both == 0 && either == 1);
    HAS_TYPE(float, calls ? 1 : f);

    CHECK(MIDDLE == 0 && NEXT == 11 && HUGE_TWO == 0x100000001 && sizeof(enum wide) == 8);
    enum small e = LOW;
    CHECK(e < 0 && sizeof e == 4 && sizeof(size_t) == 8);
    DONE;
}
