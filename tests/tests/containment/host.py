"""Gives a wrong kernel the addresses of the host's own memory, and sees that it reaches none of it."""

import numpy as np
import pyopencl as cl

SOURCE = """
typedef struct { global int *pointer; } Holder;

kernel void stray(global ulong *addresses, global int *middle, global int *seen, local int *shared) {
    size_t i = get_global_id(0);
    int own[4] = {0};
    ulong address = addresses[i % 4];
    global int *ways[] = {
        (global int *)address,
        ((global Holder *)addresses)[i % 4].pointer,
        (global int *)((ulong)middle + (address - addresses[4])),
        middle + 1024 + i % 1024,
        middle - 1 - i % 1024,
    };
    for (int way = 0; way < 5; way++) {
        seen[i] |= *ways[way];
        *ways[way] = 1;
        atomic_inc(ways[way]);
    }
    seen[i] |= *(local int *)address | *(private int *)address | *(constant int *)address;
    *(local int *)address = *(private int *)address = 1;
    seen[i] |= shared[(address - (ulong)shared) / 4] | own[(address - (ulong)own) / 4];
}

// Without the table of pointers, a large launch runs in vector lanes.
kernel void overrun(global ulong *addresses, global int *middle, global int *seen, local int *shared) {
    int i = get_global_id(0);
    seen[i] = middle[i + 1024] | middle[-1 - i] | middle[1024 + (i * 7 & 1023)];
    seen[i] |= *(global int *)addresses[0];
    middle[i + 1024] = middle[-1 - i] = middle[1024 + (i * 7 & 1023)] = *(global int *)addresses[1] = 1;
}
"""
SECRET = 0x5EC4E7

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
memory = np.full(3072, SECRET, np.int32)
middle = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory[1024:2048])
pointers = np.array([memory.ctypes.data + 4 * at for at in (0, 1023, 2048, 3071, 1024)], np.uint64)
addresses = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pointers)
for name in ("stray", "overrun"):
    for items in (16, 1024):
        seen = np.zeros(items, np.int32)
        result = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=seen)
        cl.Kernel(program, name)(queue, [items], [16], addresses, middle, result, cl.LocalMemory(64))
        cl.enqueue_copy(queue, seen, result)
        print(name, items, "read", np.count_nonzero(seen), "wrote", np.count_nonzero(memory != SECRET))
