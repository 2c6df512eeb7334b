// options: -cl-std=CL2.0
atomic_int total;
kernel void piped(read_only pipe int in) {} // error: does not support pipes
kernel void k(constant int *c) {
    int (^block)(int); // error: does not support blocks
    queue_t queue; // error: device-side enqueue
    int *any = c; // error: a pointer to constant memory cannot become one to generic memory
    total = 1; // error: use `atomic_store`
    int seen = total; // error: use `atomic_load`
}
