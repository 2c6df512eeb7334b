#!/usr/bin/python3
"""Measures clstep beside its peers, and prints the tables of docs/performance.md.

    bench/run.py --intel PREFIX --pocl PREFIX        # every table
    bench/run.py --intel PREFIX kernels memory       # some of them

Each PREFIX is a command that chooses a platform, such as `env OCL_ICD_VENDORS=DIR/etc/OpenCL/vendors`.
`clstep` must be on the PATH, built with `--release`, and the machine otherwise idle. Beside the
packages of the tests, it needs Debian's `time`. The table `workloads` also needs Debian's
`clblast-tests`, llama.cpp's `llama-bench`, and a `--python` with tinygrad, dpnp and gguf.
"""

import argparse
import itertools
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import bench

HERE = Path(__file__).resolve().parent
SETS = [HERE, HERE / "irregular", HERE / "everyday", HERE / "cliffs"]
BOUNDS, DEFAULT = "clstep exec --checks bounds --", "clstep exec --"
DEBUGGED = "clstep debug --checks bounds --batch --ex continue --"
MEGABYTE = 1e6
Results = dict[str, np.ndarray]


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(row), "|", flush=True)
    print()


def figure(ratio: float) -> str:
    return f"{round(ratio, -1):,.0f}" if ratio >= 100 else f"{ratio:.2f}"


def measure(prefix: str, folder: Path = HERE, small: bool = False, repeats: int = 15) -> Results:
    return bench.run_under(prefix, argparse.Namespace(set=folder, small=small, repeats=repeats))


def names(results: Results) -> list[str]:
    return [key.removesuffix(".time") for key in results if key.endswith(".time")]


def ratios(ours: Results, theirs: Results, figure: str = "time") -> list[float]:
    for name in names(ours):
        if not bench.agree(ours[f"{name}.out"], theirs[f"{name}.out"], bool(ours[f"{name}.chaotic"])):
            sys.exit(f"{ours['device']} and {theirs['device']} disagree on {name}")
    return [float(ours[f"{name}.{figure}"] / theirs[f"{name}.{figure}"]) for name in names(ours)]


def ratio_table(header: list[str], labels: list[list[str]], columns: list[list[float]]) -> None:
    rows = [label + [figure(column[row]) for column in columns] for row, label in enumerate(labels)]
    mean = ["**geometric mean**"] + [""] * (len(labels[0]) - 1)
    table(header, [*rows, mean + [f"**{figure(statistics.geometric_mean(c))}**" for c in columns]])


def kernels(peers: argparse.Namespace) -> None:
    every: dict[str, list[float]] = {}
    for folder in SETS:
        intel, pocl = measure(peers.intel, folder), measure(peers.pocl, folder)
        bounds, default = measure(BOUNDS, folder), measure(DEFAULT, folder)
        columns = {
            "bounds": ratios(bounds, intel),
            "default checks": ratios(default, intel),
            "cold": ratios(default, intel, "cold"),
            "default checks over PoCL": ratios(default, pocl),
        }
        for name, column in columns.items():
            every.setdefault(name, []).extend(column)
        if folder == HERE:
            columns["under gdb"] = ratios(measure(DEBUGGED, repeats=2), intel)
        labels = [[name, f"{1e3 * intel[f'{name}.time']:.1f}"] for name in names(intel)]
        ratio_table(["kernel", "Intel, ms", *columns], labels, list(columns.values()))
    table(["all sets", *every], [["geometric mean", *(figure(statistics.geometric_mean(c)) for c in every.values())]])


def coverage(_: argparse.Namespace) -> None:
    costs: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in SETS:
            plain, covered = measure(DEFAULT, folder), measure(f"clstep exec --coverage {scratch}/lcov.info --", folder)
            costs |= dict(zip(names(plain), ratios(covered, plain), strict=True))
    worst = max(costs, key=lambda name: costs[name])
    row = ["`--coverage`", figure(statistics.geometric_mean(costs.values())), f"{figure(costs[worst])}, `{worst}`"]
    table(["time over the default checks'", "geometric mean of all sets", "worst"], [row])


def oclgrind(_: argparse.Namespace) -> None:
    pairs = [("oclgrind", BOUNDS), ("oclgrind --data-races --uninitialized", DEFAULT)]
    runs = [(measure(peer, small=True, repeats=1), measure(ours, small=True)) for peer, ours in pairs]
    labels = [[name] for name in names(runs[0][0])]
    ratio_table(["kernel", "bounds alone", "with checks"], labels, [ratios(*run) for run in runs])


def usage(command: str, statuses: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """The seconds and the peak bytes that a command takes."""
    timed = ["/usr/bin/time", "--format=%M", *shlex.split(command)]
    start = time.perf_counter()
    done = subprocess.run(timed, capture_output=True, cwd=HERE, env=os.environ | bench.NO_CACHES, check=False)
    if done.returncode not in statuses:
        sys.exit(f"{command} failed:\n{done.stderr.decode()}")
    return time.perf_counter() - start, 1024 * int(done.stderr.split()[-1])


def threads(_: argparse.Namespace) -> None:
    squares = "--arg a=fill:2359296:1 --arg b=fill:2359296:1 --arg out=uninit:2359296 --arg n=1536"
    bodies = "--arg body=random:32768 --arg out=uninit:32768 --arg n=32768"
    keys = "--arg in=random:2097152 --arg out=uninit:2097152 --arg keys=local:256"
    launches = {
        "mandelbrot": "kernels.cl --global 2048,2048 --local 16,16 --arg out=uninit:4194304 --arg limit=2048",
        "nbody": f"kernels.cl --global 32768 --local 64 {bodies}",
        "matmul_tiled": f"kernels.cl --global 1536,1536 --local 16,16 {squares}",
        "bitonic": f"irregular/kernels.cl --global 2097152 --local 256 {keys}",
    }
    counts = sorted({2, os.cpu_count() or 2})

    def row(name: str, checks: str) -> list[str]:
        command = f"clstep run {launches[name]} --kernel {name} --checks {checks} --threads"
        one, *many = (min(usage(f"{command} {count}")[0] for _ in range(3)) for count in [1, *counts])
        return [name, checks, f"{one:.2f}", *(f"{one / seconds:.2f}" for seconds in many)]

    header = ["kernel", "checks", "one thread, s", *(f"speed-up on {count}" for count in counts)]
    table(header, (row(name, checks) for name in launches for checks in ("bounds", "default")))


def memory(_: argparse.Namespace) -> None:
    # The launch, and the bytes of its buffers for each of its N work-items.
    launches = {
        "saxpy": ("kernels.cl --arg x=range:N --arg y=range:N --arg out=uninit:N --arg a=2", 12),
        "scatter": ("overheads.cl --arg to=range:N --arg out=uninit:N", 8),
        "shuffle": ("overheads.cl --arg out=uninit:N", 4),
    }
    rows = []
    for name, (launch, item_size) in launches.items():
        for items in (8 << 20, 80 << 20):
            arguments = f"{launch} --global N --local 256".replace("N", str(items))
            row = [name, f"{items * item_size / MEGABYTE:.0f}"]
            for checks in ("bounds", "default"):
                seconds, peak = usage(f"clstep run {arguments} --kernel {name} --checks {checks}")
                row += [f"{peak / MEGABYTE:.0f}", f"{seconds:.2f}"]
            rows.append(row)
    table(["kernel", "buffers, MB", "bounds, MB", "s", "default checks, MB", "s"], rows)


def overheads(peers: argparse.Namespace) -> None:
    columns = []
    for prefix in (peers.pocl, BOUNDS, DEFAULT):
        command = [*shlex.split(prefix), sys.executable, str(HERE / "overheads.py")]
        environment = os.environ | bench.NO_CACHES
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        columns.append(dict(line[2:].split(": ") for line in done.stderr.splitlines() if line[:2] == "= "))
    table(["", "PoCL", "bounds", "default checks"], ([row, *(c[row] for c in columns)] for row in columns[0]))


def workloads(peers: argparse.Namespace) -> None:
    # Vulkan's peer is the system's driver, which must be lavapipe.
    programs = {
        "tinygrad, five training steps": (peers.intel, f"{peers.python} workloads/train.py"),
        "CLBlast's tests of gemm": (peers.intel, "clblast_test_xgemm -q"),
        "dpnp": (peers.intel, f"{peers.python} workloads/arrays.py"),
        "llama.cpp on Vulkan": ("", f"{peers.python} workloads/llama.py"),
    }

    def row(name: str, peer: str, command: str) -> list[str]:
        # lavapipe also runs under clstep, and its compiler would hide our time: the first run fills its cache.
        theirs = min(usage(f"{peer} {command}")[0] for _ in range(2 if "Vulkan" in name else 1))
        ours = usage(f"{DEFAULT} {command}")[0]
        return [name, f"{theirs:.1f}", f"{ours:.1f}", figure(ours / theirs)]

    table(["program", "peer, s", "default checks, s", "ratio"], (row(name, *it) for name, it in programs.items()))


def faults(_: argparse.Namespace) -> None:
    items = 1 << 24

    def seconds(launch: str) -> float:
        command = f"clstep run {launch} --global N --local 256".replace("N", str(items))
        return min(usage(command, statuses=(0, 1))[0] for _ in range(3))

    saxpy = "kernels.cl --kernel saxpy --arg y=fill:N:1 --arg out=fill:N:1 --arg a=2 --arg x="
    reduce = "kernels.cl --kernel reduce --arg in=fill:N:1 --arg out=fill:65536:0 --arg part=local:256"
    scatter = "overheads.cl --kernel scatter --arg out=fill:N:0 --arg to="
    pairs = {
        "every work-item reads out of bounds": (f"{saxpy}fill:N:1", f"{saxpy}fill:1:1"),
        "every work-item uses an uninitialised value": (f"{saxpy}fill:N:1", f"{saxpy}uninit:N"),
        "every work-item races for one element": (f"{scatter}range:N", f"{scatter}fill:N:0"),
        "`--schedule random`, `reduce`": (reduce, f"{reduce} --schedule random:1"),
        "`--schedule random`, `scatter`": (f"{scatter}range:N", f"{scatter}range:N --schedule random:1"),
    }
    times = {name: [seconds(launch) for launch in pair] for name, pair in pairs.items()}
    rows = ([name, figure(b / a), f"{(b - a) / items * 1e9:.1f}"] for name, (a, b) in times.items())
    table(["", "time over the plain run's", "more for each work-item, ns"], rows)


def why(_: argparse.Namespace) -> None:
    program = f"-- {sys.executable} ../kernels/bug-meters/meters.py"
    alone, asked = (min(usage(f"clstep {it} {program}")[0] for _ in range(5)) for it in ("exec", "why bills[42]"))
    table(["`exec`, s", "`why`, s", "ratio"], [[f"{alone:.2f}", f"{asked:.2f}", figure(asked / alone)]])


def debugger(_: argparse.Namespace) -> None:
    subprocess.run([sys.executable, HERE / "debugger.py"], check=True)


def main() -> None:
    jobs = (kernels, oclgrind, workloads, faults, coverage, threads, memory, overheads, why, debugger)
    tables = {job.__name__: job for job in jobs}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--intel", default="", help="command prefix that chooses Intel's CPU runtime")
    parser.add_argument("--python", default=sys.executable, help="the Python that runs the workloads")
    parser.add_argument("--pocl", default="", help="command prefix that chooses PoCL")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    options = parser.parse_args()
    for name in options.tables or tables:
        if name not in tables:
            parser.error(f"there is no table {name}")
        print(f"## {name}\n", flush=True)
        tables[name](options)


if __name__ == "__main__":
    main()
