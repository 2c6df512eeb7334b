int counter; // error: must be `constant` before -cl-std=CL2.0
const int limit = 4; // warning: some devices need `constant`
constant int unset; // error: needs an initialiser
local int tile[4]; // error: only a kernel can declare
void helper(global int x); // error: a parameter cannot be `global`
struct S { local int x; }; // error: a member lies in the address space
kernel void bare(int *p) {} // error: must point to `global`, `constant` or `local`
kernel void k(global int *g, local int *l, constant int *c, global const int *fixed) {
    l = g; // error: a pointer to global memory cannot become one to local memory
    g = (global int *)c; // error: a pointer to constant memory cannot become
    g == l; // error: cannot become
    *g ? g : l; // error: cannot become
    *c = 1; // error: it lies in constant memory
    fixed[0]++; // error: it is `const`
    global int own; // error: a function's variable cannot be `global`
    local int set = 0; // error: cannot have an initialiser
    global local int *both; // error: nothing can be both `global` and `local`
    { local int nested; } // warning: only in a kernel's outermost block
    g = fixed; // warning: drops `const`
    global float *other = g; // warning: changes the type that is pointed to
    g = 4; // warning: makes a pointer of an integer
    g = 0; l = NULL; c = (void *)0;
}
