"""A kernel that loads pointers which an earlier launch has left in memory."""

import pyopencl as cl

SOURCE = """\
constant int steps[2] = {3, 4};

kernel void keep(global ulong *kept, global int *cells) { *kept = (ulong)(cells + 1); }

kernel void use(global int *cells, global ulong *kept) {
    constant int *step = &steps[1];
    global int *cell = (global int *)*kept;
    *cell = *step;
    cells[0] = 9;
}
"""

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build(cache_dir=False)
kept, cells = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(8)) for _ in range(2))
program.keep(queue, (1,), None, kept, cells)
program.use(queue, (1,), None, cells, kept).wait()
