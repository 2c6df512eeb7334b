typedef struct __attribute__((packed)) node { char tag; union { int i; float f; }; uint2 pair[2]; } Node;
enum colour { RED, GREEN = 5, WIDE = 1L << 40 };
constant Node table[] = { { 1, { 2 } }, [2] = { .tag = 'a', .f = 1.5f, .pair[1] = (uint2)(3, 4) } };
constant char name[] = "ab" "c";
constant char *constant last = &name[sizeof(name) - 2];
_Static_assert(sizeof(Node) == 21 && vec_step(float3) == 4, "layout");
__attribute__((overloadable)) int pick(int a) { return a; }
__attribute__((overloadable)) float pick(float a) { return -a; }
static inline Node make(enum colour c, private int (*grid)[3]) { return (Node){ c, { grid[1][2] } }; }
__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void k(global Node *restrict out, constant int *in, Node value) {
    int grid[2][3] __attribute__((aligned(16))) = { 1, 2, 3, { 4 } }, *p = &grid[0][1];
    typeof(value) copy = in[0] ? value : table[2];
    out[*last] = make(GREEN, grid);
    out->i = pick(p[1]) + pick(copy.f) + (p - grid[0]) + __builtin_offsetof(Node, pair[1]);
}
