"""Puts pytest under clstep. Only a new process can be sure to load clstep before any driver."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

import pytest

RESTARTED = "PYTEST_CLSTEP_RESTARTED"


def attach(command: str, args: Sequence[str], coverage: str | None) -> None:
    """Returns only in a process that runs under this command of clstep."""
    if os.environ.pop(RESTARTED, None):
        # It was meant for the clstep above us, not for one that a test starts.
        os.environ.pop("CLSTEP_ERROR_EXITCODE", None)
        return
    if command == "compare":
        flag, is_attached = "--clstep-compare", os.environ.get("CLSTEP_INTERCEPT") == "compare"
    else:
        driver = Path(os.environ.get("OCL_ICD_FILENAMES", ""))
        flag, is_attached = "--clstep", driver.name == "libclstep.so" or driver.match("clstep/*/OpenCL.dll")
    is_watched = "CLSTEP_SHARED_STATE" in os.environ
    if is_pytest_command() and not is_watched:
        restart(command, args, [f"--coverage={coverage}"] if coverage else [])
    if coverage:
        raise pytest.UsageError(f"{flag} cannot restart this program: give --coverage to `clstep {command}`")
    if not is_attached:
        raise pytest.UsageError(f"{flag} cannot restart this program: run it under `clstep {command} --`")


def is_pytest_command() -> bool:
    """A program that calls `pytest.main` may have done things that must not be done twice."""
    program = Path(sys.argv[0])
    return program.name in ("pytest", "pytest.exe", "py.test", "pytest-3") or program.match("pytest/__main__.py")


def restart(command: str, args: Sequence[str], flags: Sequence[str]) -> NoReturn:
    # Python 3.9 does not tell the interpreter's own options.
    words = sys.orig_argv[1:] if sys.version_info >= (3, 10) else [sys.argv[0], *args]
    # The tests' outcomes give the status, so that a finding can be an expected failure.
    line = [binary(), command, "--error-exitcode=0", *flags, "--", sys.executable, *without_coverage(words)]
    sys.stdout.flush()
    environment = {**os.environ, RESTARTED: "1"}
    if os.name == "nt":
        # There, `execve` would end this process at once, and so lose the status.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os._exit(subprocess.call(line, env=environment))
    os.execve(line[0], line, environment)


def without_coverage(words: Sequence[str]) -> list[str]:
    """clstep refuses to write a file that stands among the program's arguments."""
    flags = ("--coverage", "--clstep-coverage")
    pairs = zip(["", *words], words)
    return [word for before, word in pairs if before not in flags and word.split("=")[0] not in flags]


def binary() -> str:
    """The binary that came with this plugin, whether or not its folder is on the PATH."""
    for file in metadata.files("clstep") or []:
        if (file.match("bin/clstep") or file.name == "clstep.exe") and Path(file.locate()).is_file():
            return str(file.locate())
    raise pytest.UsageError("--clstep cannot find the clstep binary: install the wheel again")
