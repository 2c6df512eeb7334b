//! `clstep profile` and `--coverage`.

mod costs;
mod coverage;

use std::process::Command;

use clstep_tests::{Scratch, finish};

/// Builds each argument: a source, or the name of a SPIR-V file. Two processes then launch the first
/// one's kernel `k` twice each, on 64 work-items.
const HOST: &str = "
import os, sys
import numpy as np
import pyopencl as cl

child = os.fork()
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
codes = [open(it, 'rb').read() if it.endswith('.spv') else it for it in sys.argv[1:]]
kernel = [cl.Program(context, code).build(cache_dir=False) for code in codes][0].k
out = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4096, np.int32))
for _ in range(2):
    kernel(queue, (64,), (64,), out).wait()
if not child:
    os._exit(0)
os.wait()
";

fn host(source: &str) -> [&str; 5] {
    ["--", "/usr/bin/python3", "-c", HOST, source]
}

fn tool(scratch: &Scratch, line: &str) -> String {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let finished = finish(command.current_dir(scratch.path("")).args(words));
    finished.expect_status(0).stdout
}

/// Makes `k.spv` of `k.cl`.
fn to_spirv(scratch: &Scratch) {
    tool(
        scratch,
        "clang-15 -c -target spir64 -emit-llvm -cl-std=CL1.2 -g -O0 k.cl -o k.bc",
    );
    tool(
        scratch,
        "llvm-spirv-15 --spirv-allow-extra-diexpressions k.bc -o k.spv",
    );
}
