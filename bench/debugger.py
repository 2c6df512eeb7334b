#!/usr/bin/env python3
"""Times `clstep debug` in gdb and lldb, and prints a table.

Each figure is measured inside the debugger, around the commands that it names. For the cost of a
launch that meets no breakpoint, give the kernel benchmark this prefix:
`clstep debug --checks bounds --batch --ex continue --`.
"""

import argparse
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = """\
kernel void scale(global const float *x, global float *y) {
    int i = get_global_id(0);
    float value = x[i] * 0.5f;
    y[i] = value;
}

kernel void count(global uint *out, uint turns) {
    uint sum = 0;
    for (uint turn = 0; turn < turns; turn++) {
        sum += turn;
        out[turn % 4] = sum;
    }
    out[4] = sum;
}
"""
ITEMS = 2**20
SCALE = f"--kernel scale --global {ITEMS} --local 256 --arg x=range:{ITEMS} --arg y=zeros:{ITEMS}"
WIDE = "--kernel count --global 1024 --local 1024 --arg out=zeros:5 --arg turns=1000"
LONG = "--kernel count --global 1 --arg out=zeros:5 --arg turns=20000000"
LAST = ITEMS - 1
REPEATS = 20


@dataclass
class Case:
    name: str
    launch: str
    before: list[str]
    timed: list[str]
    # Text that shows that the commands did what is timed.
    proof: str


CASES = [
    Case("integer condition, 2^20 work-items", SCALE, [f"b 4 if i == {LAST}"], ["c"], " 1048575"),
    Case("float condition", SCALE, [f"b 4 if value >= {LAST / 2}f"], ["c"], " 1048575"),
    Case("cl item, the last", SCALE, [], [f"cl item {LAST}"], " 1048575"),
    Case("cl who, first group", SCALE, [f"cl item {LAST}"], ["cl who y[0]"], "work-item [0,0,0]"),
    Case("cl end", SCALE, [], ["cl end"], " 1048575"),
    Case("back to a watchpoint, first group", SCALE, ["cl end", "watch -l y[77]"], ["reverse-continue"], " 77"),
    Case("next, 1,024 in the group", WIDE, [], ["next"] * REPEATS, "= 0"),
    Case("reverse-next, early", LONG, ["next"] * 40, ["reverse-next"] * REPEATS, "= 0"),
    Case("reverse-next, late", LONG, ["b 13", "c"], ["reverse-next"] * REPEATS, "= 0"),
]


def measure(clstep: str, source: Path, case: Case, debugger: str) -> float:
    """The seconds that one of the timed commands takes."""
    python = "python" if debugger == "gdb" else "script"
    before = case.before
    if debugger == "lldb":
        before = [re.sub("^b (.* if )", r"cl break \1", command) for command in before]
        before = [command.replace("watch -l", "watchpoint set variable") for command in before]
    commands = [
        *before,
        f"{python} import time; began = time.perf_counter()",
        *case.timed,
        f"{python} print('seconds:', time.perf_counter() - began)",
        "p get_global_id(0)",
    ]
    words = [clstep, "debug", str(source), *case.launch.split(), "--debugger", debugger, "--batch"]
    words += [f"--ex={command}" for command in commands]
    output = subprocess.run(words, check=False, capture_output=True, text=True)
    seconds = re.search(r"^seconds: (\S+)", output.stdout, re.MULTILINE)
    if not seconds or case.proof not in output.stdout:
        raise SystemExit(f"{case.name} failed in {debugger}:\n{output.stdout}{output.stderr}")
    return float(seconds[1]) / len(case.timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clstep", default="clstep", help="the binary, from a release build")
    clstep = parser.parse_args().clstep
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernels.cl"
        source.write_text(SOURCE)
        print("| with the default checks | gdb, ms | lldb, ms |\n|---|---|---|")
        for case in CASES:
            cells = [f"{1e3 * measure(clstep, source, case, debugger):.0f}" for debugger in ("gdb", "lldb")]
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
