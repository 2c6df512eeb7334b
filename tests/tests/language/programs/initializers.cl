#include "check.h"

typedef struct { int x, y; } Point;
typedef struct { Point from, to; char label[4]; } Line;
typedef union { uchar bytes[4]; uint word; } Word;
typedef struct { int kind; union { int whole; float part; }; int after; } Tagged;

#define DECLARE(space, prefix) \
    space int prefix##sparse[] = {[4] = 1, 2, [1] = 3}; \
    space int prefix##run[6] = {[1 ... 3] = 7, 8}; \
    space Line prefix##flat[] = {1, 2, 3, 4, "ab", 5, 6}; \
    space Line prefix##named = {.to.y = 4, "xyz", .from = {.y = 2}}; \
    space Point prefix##again[2] = {[0] = {1, 2}, [0] = {3}}; \
    space Word prefix##word = {.word = 0x01020304}; \
    space Tagged prefix##tagged[] = {{.part = 1.5f, 9}, 1, 2, 3}; \
    space char prefix##text[] = "hi", prefix##exact[2] = {"hi"}, prefix##rows[][4] = {"a", "bcd"}; \
    space int prefix##braced = {5}

#define VERIFY(prefix) \
    CHECK(sizeof prefix##sparse == 24 && prefix##sparse[5] == 2 && prefix##sparse[1] == 3); \
    CHECK(prefix##sparse[0] == 0 && prefix##run[3] == 7 && prefix##run[4] == 8 && !prefix##run[5]); \
    CHECK(sizeof prefix##flat == 40 && prefix##flat[0].to.y == 4 && prefix##flat[0].label[1] == 'b'); \
    CHECK(prefix##flat[1].from.y == 6 && prefix##flat[1].to.x == 0 && !prefix##flat[0].label[3]); \
    CHECK(prefix##named.to.y == 4 && prefix##named.label[2] == 'z' && prefix##named.from.y == 2); \
    CHECK(prefix##again[0].x == 3 && prefix##again[0].y == 0 && prefix##word.bytes[0] == 4); \
    CHECK(prefix##tagged[0].part == 1.5f && prefix##tagged[0].after == 9); \
    CHECK(prefix##tagged[1].whole == 2 && prefix##tagged[1].after == 3); \
    CHECK(sizeof prefix##text == 3 && prefix##exact[1] == 'i' && prefix##rows[1][2] == 'd'); \
    CHECK(prefix##braced == 5)

DECLARE(constant, fixed_);

extern constant int later[];
constant int COUNT = 2 * 3 > 5 ? 4 : 1 / 0;
constant int later[COUNT] = {COUNT, COUNT << 1, sizeof(Line), (int)2.9f};
constant int *constant pointers[] = {later + 1, &fixed_sparse[4], 0};
constant char *constant greeting = "hello";
constant float third = 1.0f / 3, huge = INFINITY;
constant Point origin = (Point){1, 2};

TEST {
    DECLARE(private, own_);
    VERIFY(fixed_);
    VERIFY(own_);
    CHECK(later[2] == 20 && later[3] == 2 && *pointers[0] == 8 && pointers[1][1] == 2 && !pointers[2]);
    CHECK(greeting[4] == 'o' && third * 3 == 1 && huge > FLT_MAX && origin.y == 2);

    const int half_count = COUNT / 2, doubled = half_count > 1 ? half_count * 4 : 0;
    int sized[doubled];
    CHECK(sizeof sized == 32);

    Point p = {result[0] + 1, 2};
    Line line = {p, 3, 4};
    CHECK(line.from.x == 1 && line.to.y == 4 && ((int[]){4, 5, 6})[p.y] == 6);
    for (int round = 0; round < 2; round++) {
        int fresh[3] = {round};
        CHECK(fresh[2] == 0);
        fresh[2] = 1;
    }
    DONE;
}
