// --global 16 --local 8 --arg table=zeros:64
// Each plain load decides whether a compare-and-swap is tried, though none is its operand.
bool is_free(volatile global uint *slot) {
    if (*slot == 0)
        return true;
    return false;
}

kernel void insert(volatile global uint *table) {
    uint key = get_global_id(0) + 1, at = 0;
    do {
        while (table[at] != 0)
            at++;
    } while (!is_free(table + at) || atomic_cmpxchg(table + at, 0, key) != 0);
}
