#include "check.h"

typedef struct { char tag; int value; float2 at; } Item;
struct __attribute__((packed)) Packed { char tag; int value; short tail[3]; };
typedef struct { char a; long b; } __attribute__((packed)) Trailing;
#pragma pack(push, outer, 2)
typedef struct { char tag; long value; } Halved;
#pragma pack(push, 1)
typedef struct { char tag; int value; short tail; } Tight;
#pragma pack(pop, outer)
typedef struct { char tag; int value; } Loose;
struct Aligned { char a; char b __attribute__((aligned(32))); };
typedef struct Node { struct Node *next; int value; } Node;
typedef struct { int kind; union { uint word; struct { ushort low, high; }; uchar bytes[4]; }; } Cell;
typedef struct { int numbers[3]; Item item; } Nested;

Item make(int value) { Item item = {'m', value, (float2)(value, -value)}; return item; }
int spoil(Item item) { item.value *= 2; return item.value; }
Nested wrap(Item item) { return (Nested){{1, 2, 3}, item}; }
int sum(const Item a, Item b) { return a.value + b.value; }

TEST {
    CHECK(sizeof(Item) == 16 && _Alignof(Item) == 8 && __builtin_offsetof(Nested, item.at) == 24);
    CHECK(sizeof(struct Packed) == 11 && sizeof(Trailing) == 9 && sizeof(struct Aligned) == 64);
    CHECK((size_t)&((Item *)0)->at == 8);

    Item a = make(3), b = a, c;
    b.value = 4;
    CHECK(a.value == 3 && spoil(a) == 6 && a.value == 3 && make(5).at.y == -5);
    c = a = b;
    CHECK(c.value == 4 && (c.value > 0 ? a : make(0)).tag == 'm');
    CHECK(sum(make(1), make(20)) == 21 && wrap(make(7)).item.value == 7 && wrap(a).numbers[2] == 3);

    struct Packed packed[2] = {{1, 2, {3, 4, 5}}, {6, 7}};
    packed[1].value += packed[0].tail[2];
    CHECK(packed[1].value == 12 && packed[1].tail[1] == 0);

    Cell cell = {1, {0x11223344}};
    CHECK(cell.low == 0x3344 && cell.high == 0x1122 && cell.bytes[3] == 0x11);

    Node last = {0, 3}, middle = {&last, 2}, first = {&middle, 1};
    int total = 0;
    for (Node *node = &first; node; node = node->next) total = total * 10 + node->value;
    CHECK(total == 123);

    int grid[3][4] = {{0}};
    int (*row)[4] = grid + 1, *cursor = &grid[2][1];
    row[1][1] = 9; (*row)[3] = 5;
    CHECK(*cursor == 9 && grid[1][3] == 5 && sizeof grid[0] == 16 && 1[grid[2]] == 9);
    CHECK(cursor - grid[2] == 1 && grid[2] - cursor == -1 && cursor > grid[2] && row + 1 == &grid[2]);
    *cursor++ += 1; cursor -= 2u; *++cursor *= 2;
    CHECK(grid[2][1] == 20 && *(int *)(size_t)cursor == 20 && (void *)cursor != 0);

    Tight tight[2] = {{1, 2, 3}, {4, 5, 6}};
    CHECK(sizeof(Halved) == 10 && sizeof tight == 14 && sizeof(Loose) == 8 && tight[1].value == 5);

    int empty[0];
    CHECK(sizeof empty == 0);
    DONE;
}
