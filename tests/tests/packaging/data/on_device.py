"""Tests for `pytest --clstep-compare`."""

import numpy as np
import pyopencl as cl
import pytest

SOURCE = """
kernel void sound(global int* x) { x[0] += 7; }
kernel void divide(global int* x) { x[0] = 7 / x[0]; }
kernel void grouped(global int* x) { x[get_global_id(0)] = get_local_id(0); }
"""


def launch(name, items=1):
    context = cl.Context(cl.get_platforms()[0].get_devices())
    assert context.devices[0].name != "clstep"
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(items, np.int32))
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), name)
    kernel(cl.CommandQueue(context), (items,), None, buffer).wait()


@pytest.mark.parametrize("round", [1, 2])
def test_differs(round):
    launch("grouped", 4096)


def test_has_finding():
    launch("divide")


def test_agrees():
    launch("sound")
