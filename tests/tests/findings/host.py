"""A host program that misuses its buffers in the way that its argument names, or not at all."""

import sys

import numpy as np
import pyopencl as cl

COUNT = 4096
SOURCE = """\
kernel void start(global int *to, int count) {
    if (get_global_id(0) < count)
        to[get_global_id(0)] = 1;
}

kernel void copy(global const int *from, global int *to) {
    to[get_global_id(0)] = from[get_global_id(0)];
}
"""

fault = sys.argv[1]
flags = cl.mem_flags
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build(cache_dir=False)
first = cl.Buffer(context, flags.WRITE_ONLY if fault == "write_only" else flags.READ_WRITE, 4 * COUNT)
second = cl.Buffer(context, flags.READ_ONLY if fault == "read_only" else flags.READ_WRITE, 4 * COUNT)
program.start(queue, (COUNT,), None, first, np.int32(62 if fault == "unwritten" else COUNT))
if fault == "mapped":
    mapped, _ = cl.enqueue_map_buffer(queue, first, cl.map_flags.WRITE, 8, 2, np.int32)
if fault == "overlapping":
    second = first.get_sub_region(128, 256)
count = 64 if fault == "overlapping" else COUNT
program.copy(queue, (count,), (64,), first, second)
copied = np.zeros(count, np.int32)
cl.enqueue_copy(queue, copied, second)
print(copied.sum())
