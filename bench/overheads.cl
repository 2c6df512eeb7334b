// Kernels that do almost nothing, so that what surrounds them can be measured.

kernel void touch(global int *out) {
    out[get_global_id(0)] = 1;
}

kernel void chatter(void) {
    printf("work-item %d says %f\n", (int)get_global_id(0), get_global_id(0) * 0.5f);
}

// No analysis can tell that these writes are apart, so the race check must watch each.
kernel void scatter(global const int *to, global int *out) {
    out[to[get_global_id(0)]] = get_global_id(0);
}

// The factor is a prime, so each element is written once, and neighbours land far apart.
kernel void shuffle(global int *out) {
    out[get_global_id(0) * 2654435761 % get_global_size(0)] = get_global_id(0);
}
