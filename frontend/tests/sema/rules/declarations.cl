struct Later;
struct Bits { int low : 3; }; // error: no bit-fields
struct Twice { int a, a; }; // error: already a member `a`
struct Own { struct Own inner; }; // error: `struct Own` is declared, but not defined
union Later *wrong(void); // error: the tag of another kind of type
int twice(int x) { return x; }
int twice(int x) { return x; } // error: already defined
float twice(int x); // error: declared with another type
int many(int n, ...); // error: no variadic functions
kernel int result(void) { return 0; } // error: must return `void`
kernel void flag(bool b) {} // error: cannot take a `bool`
_Static_assert(sizeof(int) == 8, "wide"); // error: static assertion failed: wide
int odd(void) __attribute__((made_up)); // warning: unknown attribute `made_up`
kernel void k(int n) {
    int n; // error: already declared in this scope
    int open[]; // error: needs a length
    int sized[n]; // error: must be a constant
    int negative[-1]; // error: cannot have -1 elements
    int (*call)(int); // error: pointers to functions
    unsigned float strange; // error: `unsigned float` is not a type
    image2d_t picture; // error: cannot hold an image
    constant int fixed = n; // error: must be a constant
    int few[2] = {1, 2, 3}; // warning: has no room
    int far[2] = {[2] = 1}; // error: has no element 2
    sized[0] = negative[0] + strange;
}
