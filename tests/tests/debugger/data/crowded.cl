// Several findings share each of these lines.
kernel void crowded(global int *a, global int *b, global int *c) {
    int i = get_global_id(0);
    for (int round = 0; round < 2; round++) {
        a[round ? i / 2 : 8 + i % 4] = b[i + 99] + c[i - 99] + i;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    b[i % 4] = c[i / 4] = i;
}
