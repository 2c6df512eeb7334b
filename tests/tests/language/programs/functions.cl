#include "check.h"
#define OVERLOAD __attribute__((overloadable))

typedef struct { float re, im; } Complex;

int OVERLOAD which(int x) { return 1; }
int OVERLOAD which(float x) { return 2; }
int OVERLOAD which(float4 x) { return 3; }
int OVERLOAD which(global int *x) { return 4; }
int OVERLOAD which(private int *x) { return 5; }
int OVERLOAD which(const private int *x) { return 6; }
int OVERLOAD which(int x, int y) { return 7; }
Complex OVERLOAD sqrt(Complex z) { return (Complex){sqrt(z.re), 0}; }

static int later(int);
inline int plain(int x) { return later(x) + 1; }
static int later(int x) { return x * 2; }
int never_defined(int);

void fill(int values[4], int count) { while (count--) values[count] = count; }
void nothing(void) { return fill(0, 0); }
char narrow(char c) { return c + 256; }
kernel void helper(global int *out) { out[1] = 7; }

TEST {
    int x = 0; const int y = 0;
    CHECK(which(1) == 1 && which((char)1) == 1 && which(1.f) == 2 && which((float4)(1)) == 3);
    CHECK(which(result) == 4 && which(&x) == 5 && which(&y) == 6 && which(1.f, 2) == 7);
    CHECK(sqrt((Complex){9, 0}).re == 3 && sqrt(16.f) == 4);
    CHECK(later(4) == 8 && narrow(x + 300) == 44);
    if (0) never_defined(1);

    int values[4];
    fill(values, 4); nothing();
    CHECK(values[3] == 3);
    helper(result);
    CHECK(result[1] == 7);

    local int shared[2];
    shared[0] = 5;
    local int *pointer = shared;
    CHECK(*pointer == 5);
    DONE;
}
