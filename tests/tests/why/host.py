"""Programs of many launches, each with one wrong value. The argument names one."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

COUNT = 64

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = Path("programs.cl").read_text()
kernels = {it.function_name: it for it in cl.Program(context, source).build().all_kernels()}


def buffer(count=COUNT):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(count, np.float32))


def launch(name, *args):
    types = {int: np.int32, float: np.float32}
    kernels[name](queue, (COUNT,), (16,), *(types.get(type(it), lambda same: same)(it) for it in args))


def read(source):
    values = np.empty(source.size // 4, np.float32)
    cl.enqueue_copy(queue, values, source)
    return values


made, a, b = buffer(), buffer(), buffer()


def copies():
    launch("make", made, 13)
    cl.enqueue_copy(queue, a, made, byte_count=128, src_offset=128)  # copied
    cl.enqueue_copy(queue, b, read(a))
    launch("scale", b, made, 2.0)


def argument():
    launch("make", made, 13)
    launch("scale", made, made, 1.01)
    launch("scale", a, b, float(read(made)[40]))


def host_data():
    cl.enqueue_copy(queue, a, np.where(np.arange(COUNT) == 5, 9, 1).astype(np.float32))  # wrote
    launch("scale", a, b, 2.0)


def ping_pong(a=a, b=b):
    for step in range(40):
        launch("make", made, step)
        launch("decay", a, made, b)
        a, b = b, a


def odd_argument():
    for step in range(30):
        launch("scale", a, a, 3.0 if step == 11 else 1.01)


def stencil(a=a, b=b, kernel="spread"):
    launch("make", a, 0)
    for step in range(60):
        launch(kernel, a, b, step)
        a, b = b, a


def diffusion():
    stencil(kernel="conduct")


def atomics():
    for step in range(20):
        launch("make", made, step)
        launch("count", made, a)


def images():
    shape = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.HALF_FLOAT)
    image = cl.Image(context, cl.mem_flags.READ_WRITE, shape, shape=(8, 8))
    launch("make", made, 13)
    launch("paint", made, image)
    launch("sample", image, b)


def unwritten():
    launch("scale", cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * COUNT), b, 2.0)


def race():
    launch("racy", made)
    launch("scale", made, b, 2.0)


def aborts():
    launch("make", made, 13)
    queue.finish()
    os.abort()


def forgetful():
    launch("make", made, 13)
    for step in range(40):
        cl.enqueue_copy(queue, buffer(1 << 14), np.full(1 << 14, step, np.float32))
    launch("scale", made, b, 2.0)


globals()[sys.argv[1]]()
queue.finish()
