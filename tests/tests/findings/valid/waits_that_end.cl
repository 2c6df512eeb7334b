// --global 24 --local 8 --timeout 60 --arg turns=zeros:3 --arg done=zeros:3 --arg counts=zeros:24 --arg ball=zeros:3
kernel void waits(global int *turns, global int *done, volatile global int *counts, global int *ball) {
    int i = get_local_id(0), group = get_group_id(0);
    while (group > 0 && atomic_or(&done[group - 1], 0) < 8)
        ;

    // Each waits for the work-item after it.
    while (atomic_add(&turns[group], 0) != 7 - i)
        ;
    atomic_inc(&turns[group]);

    // Only memory shows that this loop gets anywhere.
    volatile global int *count = &counts[get_global_id(0)];
    while (*count < 3000)
        *count += 1;

    // Only the outer loop's counter does here.
    for (int k = 0; k < 300 && i < 2; k++)
        while (atomic_cmpxchg(&ball[group], i, 1 - i) != i)
            ;

    // The others spin while one works for long in private.
    uint state = 1;
    while (i == 7 && atomic_or(&ball[group], 0) < 2 && state % 50000 != 0)
        if (state)
            state++;
    if (i == 7)
        atomic_inc(&turns[group]);
    while (atomic_or(&turns[group], 0) != 9)
        ;
    atomic_inc(&done[group]);
}
