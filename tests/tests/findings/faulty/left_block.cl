// --global 2 --arg out=zeros:2
typedef struct { int *value; } Handle;

void set(Handle handle) { *handle.value = 7; }

kernel void choose(global int *out) {
    int i = get_global_id(0), fallback = 0;
    Handle handle = {&fallback};
    if (i == 1) {
        int own = 1;
        handle.value = &own;
        set(handle);
#ifdef REPAIRED
        handle.value = &fallback;
#endif
    }
    set(handle);
    out[i] = fallback;
}
