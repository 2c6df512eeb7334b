// --global 512 --local 64 --arg out=zeros:512
void put(uchar *map, int bit, bool is_set) {
    if (is_set)
        map[bit / 8] |= 1 << bit % 8;
    else
        map[bit / 8] &= ~(1 << bit % 8);
}

uint with_field(uint word, int at, uint field) { return word & ~(15u << at) | field << at; }

kernel void build(global uint *out) {
    uint i = get_global_id(0), shifted, fields, few;
    uchar map[2], reversed;
    for (int k = 0; k < 16; k++)
        put(map, k * 7 % 16, i >> k & 1);
    for (int k = 0; k < 32; k++)
        shifted = shifted << 1 | i >> k & 1;
    for (int k = 0; k < 8; k++) {
        reversed = reversed >> 1 | (i << k & 128);
        fields = with_field(fields, 4 * k, k);
    }
    few &= ~2;
    few |= 8;
    out[i] = map[0] + map[1] + shifted + reversed + fields + (few & 2 ? 1 : few >> 3 & 1);
}
