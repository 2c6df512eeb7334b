"""A year of meter readings, in 731 launches. One household gets a bill that is far too low."""

from pathlib import Path

import numpy as np
import pyopencl as cl

HOUSEHOLDS = 256

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
measure, charge, invoice = program.measure, program.charge, program.invoice


def buffer(values: np.ndarray) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)


household = np.arange(HOUSEHOLDS)
readings = (household * 7919 % 30000).astype(np.uint16)
readings[42] = 50000
amounts = np.zeros(HOUSEHOLDS, np.float32)
meters, yesterday = buffer(readings), buffer(readings)
energy, owed, bills = buffer(amounts), buffer(amounts), buffer(amounts)

for day in range(365):
    readings += (60 + (household * 31 + day * 17) % 40).astype(np.uint16)
    cl.enqueue_copy(queue, meters, readings)
    measure(queue, (HOUSEHOLDS,), None, meters, yesterday, energy)
    charge(queue, (HOUSEHOLDS,), None, energy, owed, np.float32(0.25))
invoice(queue, (HOUSEHOLDS,), None, owed, bills)

cl.enqueue_copy(queue, amounts, bills)
print(f"lowest bill: {amounts.min():.2f}, for household {amounts.argmin()}")
