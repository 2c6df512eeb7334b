// --global 512 --local 64 --arg in=range:1024 --arg out={alias="in"}
void put(global int *to, int value) { *to = value; }

kernel void twice(global const int *restrict in, global int *out) {
    int i = get_global_id(0);
#ifdef REPAIRED
    out += 512;
#endif
    put(out + i, 2 * in[i]);
}
