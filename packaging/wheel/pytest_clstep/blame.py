"""Lays each finding on what pytest was doing when it came."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .journal import Journal

Wrapper = Generator[None, Any, None]


class Blame:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._strays = ""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        findings = self._journal.take()
        failure = None
        if findings and call.excinfo is None:
            # As an exception, it is a failure like any other to xfail and to other plugins.
            try:
                pytest.fail(findings, pytrace=False)
            except pytest.fail.Exception:
                failure = call.excinfo = pytest.ExceptionInfo.from_current()
        outcome = yield
        if findings and call.excinfo is not failure:
            add_findings(outcome.get_result(), findings)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Wrapper:
        outcome = yield
        if findings := self._journal.take():
            add_findings(outcome.get_result(), findings)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._strays += self._journal.take()
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["clstep"] = self._strays
        elif self._strays and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Hears from an xdist worker, which leaves no output if it has crashed."""
        if strays := getattr(node, "workeroutput", {}).get("clstep"):
            self._strays += strays + "\n\n"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._strays:
            terminalreporter.section("clstep findings outside any test", red=True)
            terminalreporter.line(self._strays.rstrip())


def add_findings(report: pytest.TestReport | pytest.CollectReport, findings: str) -> None:
    """Fails a report, and keeps the failure that it may have already."""
    earlier: Any = report.longrepr
    if not report.failed:
        if not hasattr(report, "wasxfail"):
            report.outcome = "failed"
            report.longrepr = findings
    elif hasattr(earlier, "addsection"):
        earlier.addsection("clstep findings", findings)
    else:
        report.longrepr = f"{earlier}\n\n{findings}"
