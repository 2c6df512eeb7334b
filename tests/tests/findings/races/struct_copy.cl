// A whole struct is copied while one of its members is written.
kernel void test(global int *data, global int *flags) {
    typedef struct { int values[50]; } Row;
    global Row *rows = (global Row *)data;
    if (get_global_id(0) == 70)
        rows[1] = rows[0]; // race
#ifdef REPAIRED
    int row = 2;
#else
    int row = 0;
#endif
    if (get_global_id(0) == 3)
        rows[row].values[49] = 5; // race
}
