"""A host program, and the kernel that the plugin's tests share. Its argument is the number of work-items."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = "kernel void squares(global int* out) { int i = get_global_id(0); out[i] = i * i; }"


def squares(items):
    """Overruns its buffer with more than four work-items."""
    context = cl.Context(cl.get_platforms()[0].get_devices())
    assert context.devices[0].name == "clstep"
    queue = cl.CommandQueue(context)
    out = np.zeros(4, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, out.nbytes)
    cl.Program(context, SOURCE).build(cache_dir=False).squares(queue, (items,), None, buffer)
    cl.enqueue_copy(queue, out, buffer)
    return out.tolist()


if __name__ == "__main__":
    print(squares(int(sys.argv[1])))
