# SPDX-License-Identifier: GPL-2.0
"""Prints KTAP, or the list of tests, to file descriptor 3. pytest's own report goes elsewhere."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import pytest

from .selection import case_of, description_of, name_of_test
from .subcases import Subcase

_OUTPUT_FD = 3


def _result_line(number: int, name: str, result: str) -> str:
    return f"ok {number} {name} # SKIP" if result == "skip" else f"{result} {number} {name}"


def _result_of(phases: list[pytest.TestReport]) -> str:
    if any(phase.failed for phase in phases):
        return "not ok"
    return "skip" if any(each.skipped or hasattr(each, "wasxfail") for each in phases) else "ok"


class KtapReport:
    """A case with subcases counts as those. A skip fails the run."""

    def __init__(self, output: TextIO, results: Path) -> None:
        self._output, self._results = output, results
        self._planned: int | None = None
        self._reported = 0
        self._phases: dict[str, list[pytest.TestReport]] = defaultdict(list)
        self._totals: Counter[str] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
        self._problems: list[str] = []

    def _print(self, *lines: str) -> None:
        print(*lines, sep="\n", file=self._output, flush=True)

    def _comment(self, text: str) -> None:
        for line in text.splitlines():
            self._print(f"# {line}")

    def _plan(self, cases: int) -> None:
        if self._planned is None and cases:
            self._planned = cases
            self._print("KTAP version 1", f"1..{cases}")

    def _complain(self, problem: str) -> None:
        self._totals["not ok"] += 1
        self._problems.append(problem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._plan(len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._plan(len(ids))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._comment(report.longreprtext)
            self._complain(f"{report.nodeid} cannot be loaded")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._phases[report.nodeid].append(report)
        # The report of a job that has crashed belongs to no phase.
        if report.when not in ("setup", "call"):
            self._report_case(self._phases.pop(report.nodeid))

    def _report_case(self, phases: list[pytest.TestReport]) -> None:
        properties: dict[str, object] = {"name": phases[0].nodeid, "subcases": []}
        properties.update(each for phase in phases for each in phase.user_properties)
        name, result = str(properties["name"]), _result_of(phases)
        assert isinstance(properties["subcases"], list)
        subcases = [Subcase(*each) for each in properties["subcases"]]

        if subcases:
            self._print("  KTAP version 1", f"  # Subtest: {name}", f"  1..{len(subcases)}")
            self._print(*("  " + _result_line(n, *each) for n, each in enumerate(subcases, 1)))
        self._comment(phases[-1].capstdout)
        for phase in phases:
            if phase.failed:
                self._comment(phase.longreprtext)
                self._comment(dict(phase.sections).get("guest", ""))
        self._reported += 1
        self._print(_result_line(self._reported, name, result))

        counts = Counter(each.result for each in subcases)
        self._totals += counts | Counter([result])
        self._seconds[name.split(":")[0]] += sum(phase.duration for phase in phases)
        if result != "ok":
            self._problems.append(f"{result}: {name}")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        if self._reported != self._planned:
            self._complain(f"planned {self._planned or 'no'} cases, reported {self._reported}")
        elif session.exitstatus and not self._problems:
            self._complain(f"pytest ended with status {session.exitstatus}")

        for test, seconds in self._seconds.items():
            self._comment(f"{test} took {seconds:.0f} s")
        if self._problems:
            self._comment("\n".join([*self._problems, f"logs are in {self._results}"]))
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        totals = self._totals
        skipped = f", {totals['skip']} skipped" if totals["skip"] else ""
        self._print(f"{totals['ok']} passed, {totals['not ok']} failed{skipped}")


class Listing:
    """Lists the tests, or the cases of those that are chosen."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        targets: dict[str, dict[str, None]] = defaultdict(dict)
        for item in sorted(session.items, key=name_of_test):
            if session.config.option.test:
                line = f"{name_of_test(item)}:{case_of(item)}"
            else:
                line = f"{name_of_test(item):15} {description_of(item)}"
            targets["soak" if item.path.parent.name == "soak" else "test"][line] = None
        for target, lines in sorted(targets.items(), reverse=True):
            print(f"make {target}:", *lines, sep="\n  ", file=self._output, flush=True)
        return True


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--results", type=Path, help="the folder for logs and the cases' files")
    parser.addoption("--list", action="store_true", help="list the tests, and run none")


def pytest_configure(config: pytest.Config) -> None:
    # xdist's workers pass their reports on.
    if not hasattr(config, "workerinput"):
        output = os.fdopen(_OUTPUT_FD, "w")
        options = config.option
        config.pluginmanager.register(
            Listing(output) if options.list else KtapReport(output, options.results)
        )
