#!/usr/bin/env python3
"""Runs real Vulkan programs under `clstep compare`; scripts/test-vulkan-programs installs them.

A program passes if it ends well, none of its launches is skipped or different, and it has just the
findings that are listed for it.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple


class Program(NamedTuple):
    command: list[str]
    findings: frozenset[str] = frozenset()


def script(name, *arguments):
    return ["python3", str(Path(__file__).with_name(name)), *arguments]


def ffmpeg(filters, pixels="rgba"):
    picture = f"mandelbrot=size=96x64:rate=25,trim=end_frame=3,format={pixels}"
    device = ["-init_hw_device", "vulkan=gpu", "-filter_hw_device", "gpu"]
    chain = f"hwupload,{filters},hwdownload,format={pixels}"
    return ["ffmpeg", "-nostdin", "-v", "error", *device, "-f", "lavfi", "-i", picture, "-vf", chain, "-f", "null", "-"]


BWDIF_EDGE_READS = [54, 56, 57, 107, 109, 110, 113, 116, 119, 120, 122, 123, 125, 126, 128, 129]
PROGRAMS = {
    "wgpu": Program(script("wgpu_galaxy.py")),
    "ncnn": Program(script("ncnn_residual.py", "float")),
    "ncnn-half": Program(script("ncnn_residual.py", "half")),
    "llama-f16": Program(script("llama_random.py", "F16")),
    "llama-q8": Program(script("llama_random.py", "Q8_0")),
    "slangpy": Program(script("slangpy_softmax.py")),
    "ffmpeg-scale": Program(ffmpeg("scale_vulkan=w=70:h=50:scaler=bilinear")),
    "ffmpeg-transpose": Program(ffmpeg("transpose_vulkan")),
    "ffmpeg-nlmeans": Program(ffmpeg("nlmeans_vulkan=p=3:r=3", "gray")),
    # ffmpeg 9.0.2 reads past the picture's edges, and has no barrier between the blur's two passes.
    "ffmpeg-gblur": Program(
        ffmpeg("gblur_vulkan=sigma=1.5", "yuv420p"),
        frozenset({"data-race at gblur.comp.glsl:52", *(f"out-of-bounds at gblur.comp.glsl:{line}" for line in (57, 58))}),
    ),
    "ffmpeg-deinterlace": Program(
        ffmpeg("bwdif_vulkan", "yuv420p"),
        frozenset(f"out-of-bounds at bwdif.comp.glsl:{line}" for line in BWDIF_EDGE_READS),
    ),
    # It writes each row one pixel too far.
    "ffmpeg-hflip": Program(ffmpeg("hflip_vulkan"), frozenset({"out-of-bounds at flip.comp.glsl:58"})),
}


def passes(clstep, name, program, report):
    start = time.monotonic()
    command = [clstep, "compare", "--report", str(report), "--", *program.command]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = [json.loads(line) for line in report.read_text().splitlines()] if report.exists() else []
    verdicts = Counter(line["verdict"] for line in lines if line["type"] == "comparison")
    findings = {
        f"{line['kind']} at {Path(line['file'] or '').name}:{line['line']}" for line in lines if line["type"] == "finding"
    }
    has_passed = (
        done.returncode == (1 if program.findings else 0)
        and findings == program.findings
        and bool(verdicts)
        and set(verdicts) <= {"identical", "close"}
    )
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{'pass' if has_passed else 'FAIL'} {name:20}{time.monotonic() - start:6.1f} s  {counts}", flush=True)
    if not has_passed:
        print(f"status {done.returncode}, findings {sorted(findings)}", done.stderr[-3000:], sep="\n")
    return has_passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="regular expression on the program's name")
    parser.add_argument("--clstep", default="clstep", help="the binary to test")
    options = parser.parse_args()
    chosen = {name: program for name, program in PROGRAMS.items() if re.search(options.only, name)}
    with tempfile.TemporaryDirectory() as folder:
        results = [passes(options.clstep, name, program, Path(folder) / name) for name, program in chosen.items()]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
