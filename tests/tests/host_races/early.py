"""Uses a download, after waiting for it only if the argument is `valid`."""

import faulthandler
import sys

import numpy as np
import pyopencl as cl

faulthandler.enable()
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(8192, dtype=np.int32))
result = np.zeros(8192, np.int32)
done = cl.enqueue_copy(queue, result, buffer, is_blocking=False)
if sys.argv[1] == "valid":
    done.wait()
print(result[4000:4002].sum())
