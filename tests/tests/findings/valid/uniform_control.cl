// --global 512 --local 64 --arg data=range:512
int exchange(local int *slots, int value, int distance) {
    int i = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    slots[i] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    return slots[i ^ distance];
}

kernel void control(global int *data) {
    local int slots[64], changed;
    int i = get_local_id(0), value = data[get_global_id(0)];
    if (get_group_id(0) == 3)
        return;
    for (int k = 0; k < i; k++)
        value += k % 3;
    value = get_group_id(0) % 2 ? exchange(slots, value, 1) : exchange(slots, value, 2);
    while (true) {
        if (i == 0)
            changed = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (value > 0) {
            value /= 4;
            changed = 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (!changed)
            break;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int round = 0;; round++) {
        barrier(round % 2 ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
        if (round == 3)
            goto done;
        if (i % 2)
            continue;
        value++;
    }
done:
    if (i >= 60)
        return;
    data[get_global_id(0)] = value;
}
