// --global 512 --local 64 --arg sums=zeros:2 --arg table=fill:1024:-1 --arg list=uninit:512 --arg count=zeros:2
void add(volatile global float *sum, float x) {
    union { uint bits; float value; } old, next;
    do {
        old.value = *sum;
        next.value = old.value + x;
    } while (atomic_cmpxchg((volatile global uint *)sum, old.bits, next.bits) != old.bits);
}

void raise(volatile global float *most, float x) {
    float old = *most;
    while (old < x)
        old = as_float(atomic_cmpxchg((volatile global int *)most, as_int(old), as_int(x)));
}

kernel void gather(global float *sums, global int *table, global int *list, global int *count) {
    local int taken, start;
    int i = get_global_id(0);
    add(&sums[0], 1);
    raise(&sums[1], i % 50);

    int slot = i * 7 % 100;
    while (atomic_cmpxchg(&table[slot], -1, i) != -1)
        slot++;

    if (get_local_id(0) == 0)
        taken = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int mine = i % 3 ? atomic_inc(&taken) : -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        start = atomic_add(count, taken);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (mine >= 0)
        list[start + mine] = i;
    count[1] = 1;
}
