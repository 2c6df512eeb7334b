typedef struct { int x; } S;
int lacking(int x) { if (x) return 1; } // warning: can reach its end
int endless(int x) { while (1) if (x++) return x; }
int bare(void) { return; } // error: must return an `int`
void silent(void) { return 1; } // error: returns no value
kernel void k(global S *p, float f) {
    break; // error: not in a loop or a `switch`
    switch (p->x) { continue; } // error: not in a loop
    case 1:; // error: not in a `switch`
    switch (p->x) { case 1: case 2 - 1:; } // error: already has a case 1
    switch (f) {} // error: takes an integer
    switch (0) { case p->x:; } // error: must be a constant
    goto nowhere; // error: is not in this function
    goto inside; // error: is inside an expression
    ({ inside: 0; });
    p.x; // error: use `->`
    p->y; // error: `S` has no member `y`
    if (*p) {} // error: neither true nor false
    p[f]; // error: a subscript is an integer
    f + 1 = 2; // error: it is only a value
    lacking(1, 2); // error: takes 1 argument, but gets 2
    lacking(*p); // error: cannot convert `S` to `int`
    f(); // error: is not a function
    printf("%d\n", *p); // error: cannot print
}
