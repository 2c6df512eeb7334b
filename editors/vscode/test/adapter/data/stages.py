"""Fills a buffer, and adds to it in three more launches. Its arguments say where it waits."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl


def wait_if(word):
    if word in sys.argv:
        helper = subprocess.Popen(["sleep", "600"])
        print("waiting", os.getpid(), helper.pid)
        while not Path(os.environ["GO_ON"]).exists():
            time.sleep(0.01)
        helper.kill()


print("Content-Length: 2\r\n\r\n{}", repr(sys.stdin.read()), os.environ.get("WORD"))
wait_if("before")
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
source = "// generated\n" * ("generated" in sys.argv) + Path("stages.cl").read_text()
program = cl.Program(context, source).build("-D FACTOR=10")
data, result = cl.Buffer(context, cl.mem_flags.READ_WRITE, 32), np.empty(8, np.int32)
program.fill(queue, (8,), (4,), data).wait()
wait_if("between")
for number in (1, 2, 3):
    program.grow(queue, (8,), (4,), data, np.int32(number))
cl.enqueue_copy(queue, result, data)
print("result", *result)
print("größe", file=sys.stderr)
sys.exit(7)
