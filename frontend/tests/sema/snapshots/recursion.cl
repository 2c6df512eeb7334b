bool is_odd(uint n);
bool is_even(uint n) { return n == 0 || is_odd(n - 1); }
bool is_odd(uint n) { return n != 0 && is_even(n - 1); }
int missing(void);

kernel void parity(global uint *x) { *x = is_even(*x) + missing(); }
