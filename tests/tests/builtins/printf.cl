kernel void kinds(void) {
    constant char *word = get_global_id(0) ? "odd" : "even";
    int status = printf("%-5s|%c|%+.2e|%#lx|<%v3hhd>\n", word, 'a', 1234.5f, 1ul << 40, (char3)(-1));
    printf("%d\n", status);
}

kernel void phases(void) {
    printf("a%lu ", get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    printf("b%lu ", get_global_id(0));
}

kernel void flood(void) {
    printf("%lu\n", get_global_id(0));
}

#ifdef WRONG
kernel void wrong(void) {
    printf("%d\n", 1.5f);
}
#endif
