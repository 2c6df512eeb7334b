"""A fault, a race and an order that atomics decide, each in a launch of its own."""

import os

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
with open("large.cl") as source:
    program = cl.Program(context, source.read()).build()
out, order, length = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(size)) for size in (32, 32, 4))
program.queue_up(queue, (4,), (4,), order, length)  # launch 1
program.overrun(queue, (8,), (2,), out, np.int32(3))  # 2
program.collide(queue, (4,), (2,), out)  # 3
program.scale(queue, (8,), (2,), out, cl.Buffer(context, cl.mem_flags.READ_WRITE, 32))  # 4
result = np.empty(8, np.int32)
cl.enqueue_copy(queue, result, order)
os.write(1, f"order: {result.tolist()}\n".encode())
