"""With `pytest --clstep`, kernels run on clstep's emulator, and a finding fails its test.

With `--clstep-compare` they run on their real device, and a launch that differs from the emulator fails its test too.
"""

from __future__ import annotations

import sys
from collections.abc import Generator

import pytest

from .attach import attach
from .blame import Blame
from .journal import Journal


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("clstep")
    group.addoption(
        "--clstep",
        action="store_true",
        help="run OpenCL kernels on clstep's emulator, and fail each test that has a finding",
    )
    group.addoption(
        "--clstep-compare",
        action="store_true",
        help="compare each OpenCL launch on its device with clstep's emulator, and fail each test in which one differs",
    )
    # Other plugins may have a `--coverage` of their own, so we take that name only beside our flags.
    is_asked = any(word in ("--clstep", "--clstep-compare") for word in sys.argv)
    group.addoption(
        "--clstep-coverage",
        *(["--coverage"] if is_asked else []),
        metavar="FILE",
        help="write which lines and branches of the kernels ran, in lcov's format",
    )


# This comes before pytest redirects the standard streams, and before any conftest.py is imported.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if (options.clstep or options.clstep_compare) and not (options.help or options.version or options.collectonly):
        # The command line's `--clstep-compare` goes before a `--clstep` in `addopts`.
        command = "compare" if options.clstep_compare else "exec"
        attach(command, early_config.invocation_params.args, options.clstep_coverage)
        journal = Journal()
        early_config.add_cleanup(journal.close)
        early_config.pluginmanager.register(Blame(journal), "clstep-blame")
    yield
