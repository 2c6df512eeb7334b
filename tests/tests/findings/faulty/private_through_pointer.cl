// --global 1 --arg out=zeros:1
int sum(const int *values, int count) {
    int total = 0;
    while (count--)
        total += *values++;
    return total;
}

kernel void add(global int *out) {
    int values[4] = {1, 2, 3, 4};
#ifdef REPAIRED
    *out = sum(values, 4);
#else
    *out = sum(values, sizeof values);
#endif
}
