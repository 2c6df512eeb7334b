// Launches that are large enough for the race check's shortcuts. `to` counts up from 0.

// Where `last` is 0, the last work-item writes the first one's element too.
kernel void scatter(global const int *to, global int *data, int last, int step) {
    int i = get_global_id(0), count = get_global_size(0);
    data[(i == count - 1 ? last : to[i]) * 7 % count] = step * i;
}

// Work-item `a` updates the element of work-item 9.
kernel void update(global const int *to, global int *data, int a) {
    int i = get_global_id(0);
    data[to[i == a ? 9 : i]] += i + 1;
}

// The first element counts the others. With `reset` at 0, a plain store meets the atomics.
kernel void append(global const int *to, global int *data, int reset) {
    if (get_global_id(0) == 5000)
        data[reset] = 0;
    if (to[get_global_id(0)] % 2)
        data[2 + atomic_inc(data) % 60000] = 1;
}
