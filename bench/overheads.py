"""Times small launches, printf and a large build on the first platform. Each figure is a line of stderr."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

HASHCAT = Path("/usr/share/hashcat/OpenCL")
HASHCAT_MACROS = f"""KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) INCLUDE_PATH={HASHCAT} VECT_SIZE=4
    VENDOR_ID=64 DEVICE_TYPE=2 LOCAL_MEM_TYPE=2 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4
    KERN_TYPE=0"""


def seconds(queue: cl.CommandQueue, kernel: cl.Kernel, items: int, group: int) -> float:
    start = time.perf_counter()
    cl.enqueue_nd_range_kernel(queue, kernel, [items], [group]).wait()
    return time.perf_counter() - start


def hashcat_seconds(context: cl.Context, queue: cl.CommandQueue) -> float:
    """From source to the end of a launch, since both platforms leave work until then."""
    zeros = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1 << 16, np.uint8))
    source = (HASHCAT / "m00000_a3-optimized.cl").read_text()
    start = time.perf_counter()
    program = cl.Program(context, source).build([f"-D{macro}" for macro in HASHCAT_MACROS.split()])
    kernel = cl.Kernel(program, "m00000_s04")
    kernel.set_args(*[zeros] * kernel.num_args)
    seconds(queue, kernel, 1024, 64)
    return time.perf_counter() - start


def main() -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
    touch, out = cl.Kernel(program, "touch"), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
    touch.set_args(out)
    for items in (64, 1024):
        typical = statistics.median(seconds(queue, touch, items, 64) for _ in range(5000))
        print(f"= a launch of {items} work-items, and the wait for it, µs: {1e6 * typical:.1f}", file=sys.stderr)
    chatter = cl.Kernel(program, "chatter")
    seconds(queue, chatter, 64, 64)
    print(f"= a million printf lines into a pipe, s: {seconds(queue, chatter, 10**6, 64):.2f}", file=sys.stderr)
    print(f"= building hashcat's MD5 kernel, s: {hashcat_seconds(context, queue):.2f}", file=sys.stderr)


if __name__ == "__main__":
    main()
