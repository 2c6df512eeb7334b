// Prints the path from each number down to 1. The order of the output is the same on every run.
// Try --tag, --only-items 2 or --probe '9:n * 2'.
kernel void collatz(global int *steps) {
    int n = get_global_id(0) + 1, count = 0;
    printf("%2d:", n);
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        printf(" %d", n);
        count++;
    }
    printf(" (%d steps)\n", count);
    steps[get_global_id(0)] = count;
}
