"""Closes the descriptors that it did not open, and opens its own, between two launches."""

import os
import tempfile

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
cl.Program(context, "kernel void first() { int a = 1; }").build().first(queue, (1,), None).wait()
os.closerange(3, 1024)
with tempfile.TemporaryFile() as own:
    copies = [os.dup(own.fileno()) for _ in range(16)]
    cl.Program(context, "kernel void second() { int b = 2; }").build().second(queue, (1,), None).wait()
    os.write(1, f"own bytes: {sum(os.fstat(copy).st_size for copy in copies)}\n".encode())
