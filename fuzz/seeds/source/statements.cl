void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }
kernel void k(global int *out, local uint *scratch, long n) {
    local float tile[8];
    size_t id = get_global_id(0);
    bool flag = true;
    for (int i = 0; i < n; i++) {
        if (i & 1) continue; else if (i > 6) break;
        tile[i] = ({ float x = i; x * 0.5; });
        wait();
    }
    switch (n % 4) {
        case 0: do { out[id]++; case 1 ... 2: --n; } while (n > 0 && flag);
        default: goto end;
    }
    while (atomic_inc(scratch) < 3u || !flag) n >>= 1, flag ^= 1;
    if (n == 99) asm volatile("mov %0, 1;" : "=r"(n));
end:
    *out += n ?: printf("%d %5.2f %s\n", (int)n, tile[0], "done");
    return;
}
