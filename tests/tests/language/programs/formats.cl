constant char rows[2][12] = {"first row\n", "second row\n"};

void say(constant char *format, int value) { printf(format, value); }

kernel void test(global int *result) {
    for (int i = 0; i < 2; i++) say(i % 2 ? "odd %d\n" : "even %d\n", i);
    for (int i = 0; i < 2; i++) printf(rows[i]);
}
