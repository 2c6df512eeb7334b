"""Hands values on from launch to launch: directly, by a copy, and through the host's memory."""

import os
import sys

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
with open("relay.cl") as source:
    program = cl.Program(context, source.read()).build("-cl-std=CL2.0")
seed, shift, bump, gather = (cl.Kernel(program, name) for name in ("seed", "shift", "bump", "gather"))
a, b, c, sums = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for size in (32, 32, 32, 16))
staged, result = np.empty(8, np.int32), np.empty(4, np.int32)

seed(queue, (8,), (4,), a, np.int32(10))  # launch 1
shift(queue, (8,), (2,), a, b)  # 2
cl.enqueue_copy(queue, c, b)
bump(queue, (2,), (1,), c.get_sub_region(0, 8))  # 3
cl.enqueue_copy(queue, staged, c)
cl.enqueue_copy(queue, a, staged)
gather(queue, (4,), (4,), a, sums)  # 4
cl.enqueue_fill_buffer(queue, b, np.int32(7), 0, 32)
seed(queue, (8,), (4,), c, np.int32(20))  # 5
gather(queue, (4,), (4,), b, c)  # 6
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 0):
    shift(queue, (8,), (2,), a, b)
cl.enqueue_copy(queue, result, sums)
cl.enqueue_copy(queue, staged, a)
os.write(1, f"sums: {result.tolist()}, a[1]: {staged[1]}\n".encode())
