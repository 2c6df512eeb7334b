"""Builds two programs from strings, the second after a launch, and the first again."""

import os
import sys

import numpy as np
import pyopencl as cl

FILL = """kernel void fill(global int *data) {
    int i = get_global_id(0);
    data[i] = STEP * (i + 1);
}
"""
ADD = """kernel void add(global int *data, global int *sums) {
    int i = get_global_id(0);
    int sum = data[i] + data[i + 4];
    sums[i] = sum;
}
"""


def say(line):
    """In one write, since a debugger writes to the same pipe."""
    os.write(1, f"{line}\n".encode())


context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
data, sums = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for size in (32, 16))
result = np.empty(4, np.int32)
cl.enqueue_copy(queue, data, np.full(8, 1000, np.int32))
for step in (1, 10):
    cl.Program(context, FILL).build(f"-DSTEP={step}").fill(queue, (4,), (2,), data)
    cl.Program(context, ADD).build().add(queue, (4,), (2,), data, sums)
    cl.enqueue_copy(queue, result, sums)
    say(f"sums: {result.tolist()}")
if len(sys.argv) > 1:
    say(f"stdin: {sys.stdin.readline().strip()}")
    sys.exit(int(sys.argv[1]))
