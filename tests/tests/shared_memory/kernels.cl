#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

typedef struct node { global struct node *next; int value; } node;
typedef struct { global const int *from; global int *to; int count; } job;
typedef struct { int words[100]; } large;

kernel void count(global int *to) { to[get_global_id(0)] = get_global_id(0) + 1; }

kernel void twice(job work)
{
    size_t i = get_global_id(0);
    if (i < work.count)
        work.to[i] = 2 * work.from[i]; // struct_overrun unwritten_device unwritten_copy
}

kernel void shift(global const int *from, global int *to)
{
    to[get_global_id(0)] = from[(int)get_global_id(0) - 1]; // underrun freed_argument host_pointer still_mapped
}

kernel void sum(global const node *head, global int *total)
{
    int sum = 0;
    for (global const node *at = head; at; at = at->next)
        sum += at->value; // freed_node short_node
    *total = sum; // unwritten_node
}

kernel void scale(global node *head, int factor)
{
    for (global node *at = head; at; at = at->next)
        at->value *= factor; // racing_nodes
}

kernel void push(volatile global ulong *head, global node *nodes)
{
    global node *own = &nodes[get_global_id(0)];
    own->value = 1;
    own->next = (global node *)atom_xchg(head, (ulong)own);
}

kernel void through_integer(ulong address) { *(global int *)(address + 4 * get_global_id(0)) = 7; }

kernel void rows(global const ulong *starts, global int *to)
{
    size_t i = get_global_id(0);
    to[i] = ((global int *)starts[i % 3])[i / 3]; // short_row
}

kernel void number_rows(global const ulong *starts)
{
    size_t i = get_global_id(0);
    ((global int *)starts[i / 300])[i % 300] = i; // racing_rows
}

kernel void assign(global const ulong *pair) { *(global large *)pair[0] = *(global large *)pair[1]; }

kernel void tally(global int *total) { atomic_inc(total); }
