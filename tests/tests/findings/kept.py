"""Keeps a pointer from one launch for the next, in the way that its argument names."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """\
global int counter = 40;
global int *global named = &counter;

kernel void keep(global ulong *kept, global int *target) { *kept = (ulong)target; }
kernel void keep_variable(global ulong *kept) { *kept = (ulong)named; }

kernel void keep_local(global ulong *kept, local int *cells) { *kept = (ulong)cells; }
kernel void show(global ulong *kept, constant int *given) { printf("%d\\n", *(constant int *)*kept); }

kernel void use(global ulong *kept, global int *first, global int *second) {
    global int *pointer = (global int *)*kept;
    *pointer += 1 + (pointer == second);
    printf("%d\\n", counter);
}
"""

way = sys.argv[1]
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program, twin = (cl.Program(context, SOURCE).build("-cl-std=CL2.0", cache_dir=False) for _ in range(2))


def buffer(value):
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=np.array([value, 0], np.int32))


def value(of):
    host = np.zeros(2, np.int32)
    cl.enqueue_copy(queue, host, of)
    return host[0]


kept, target, first, second = buffer(0), buffer(10), buffer(20), buffer(30)
if way in ("variable", "other_program"):
    program.keep_variable(queue, (1,), None, kept).wait()
elif way == "local":
    program.keep_local(queue, (1,), None, kept, cl.LocalMemory(8)).wait()
else:
    keep = cl.Kernel(program, "keep")
    keep(queue, (1,), None, kept, target).wait()
    del keep
if way == "constant":
    program.show(queue, (1,), None, kept, target).wait()
    sys.exit()
if way == "freed":
    target.release()
if way == "moved":
    second = target
(twin if way == "other_program" else program).use(queue, (1,), None, kept, first, second).wait()
print(value(first), value(second))
