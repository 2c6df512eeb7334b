"""With `pytest --clstep`, kernels run on clstep's emulator, and a finding fails its test."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from .attach import attach
from .blame import Blame
from .journal import Journal


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("clstep").addoption(
        "--clstep",
        action="store_true",
        help="run OpenCL kernels on clstep's emulator, and fail each test that has a finding",
    )


# This comes before pytest redirects the standard streams, and before any conftest.py is imported.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if options.clstep and not (options.help or options.version or options.collectonly):
        attach(early_config.invocation_params.args)
        journal = Journal()
        early_config.add_cleanup(journal.close)
        early_config.pluginmanager.register(Blame(journal), "clstep-blame")
    yield
