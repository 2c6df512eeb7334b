kernel void row() {
    printf("before %v4hld after\n", (int4)(1, 2, 3, 4));
}
