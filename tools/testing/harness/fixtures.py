# SPDX-License-Identifier: GPL-2.0
"""Gives cases their folder, the host, and guests that outlive them."""

import random
import re
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from .channel import GuestLostError
from .guest import Guest
from .host import Host
from .machine import Machine, ThisMachine, VirtualMachine
from .selection import Needs, case_of, name_of_test, needs_of

_FAILED = pytest.StashKey[bool]()
_MACHINE = pytest.StashKey[Machine]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seconds", type=int, default=1800, help="the time limit of a case")
    parser.addoption("--this-guest", action="store_true", help="pytest itself runs in the guest")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown":
        item.stash[_FAILED] = True
        if machine := item.stash.get(_MACHINE, None):
            report.sections.append(("guest", machine.diagnose()))
    return report


class Machines:
    """Keeps one machine running, for as long as the cases need no other."""

    def __init__(self, config: pytest.Config) -> None:
        self._options = config.option
        self._current: tuple[Needs, Machine] | None = None
        # Else each case would repeat a build that fails.
        self._broken: set[Needs] = set()

    def take(self, needs: Needs) -> Machine:
        if self._options.this_guest:
            needs = Needs(1, ())
        if self._current and (self._current[0] != needs or self._current[1].is_worn):
            self.stop()
        if needs in self._broken:
            raise GuestLostError("the guest did not start for an earlier case")
        self._current = self._current or (needs, self._start(needs))
        return self._current[1]

    def _start(self, needs: Needs) -> Machine:
        options = self._options
        if options.this_guest:
            return ThisMachine(options.seconds)
        try:
            return VirtualMachine(
                options.results, options.seconds, needs.nodes, dict(needs.settings)
            )
        except GuestLostError:
            self._broken.add(needs)
            raise

    def stop(self) -> None:
        if self._current:
            self._current[1].stop()
            self._current = None


@pytest.fixture(scope="session")
def machines(pytestconfig: pytest.Config) -> Iterator[Machines]:
    machines = Machines(pytestconfig)
    yield machines
    machines.stop()


@pytest.fixture(autouse=True)
def _repeatable_data(request: pytest.FixtureRequest) -> None:
    random.seed(request.node.nodeid)


@pytest.fixture
def folder(request: pytest.FixtureRequest) -> Path:
    """An empty folder for the case's files."""
    case = re.sub(r"[^\w.-]+", "-", case_of(request.node)).strip("-")
    path: Path = request.config.option.results / name_of_test(request.node) / case
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


@pytest.fixture
def host(folder: Path, pytestconfig: pytest.Config) -> Host:
    return Host(folder, pytestconfig.option.seconds)


@pytest.fixture
def machine(request: pytest.FixtureRequest, machines: Machines, folder: Path) -> Iterator[Machine]:
    """A case that fails, leaves something behind or makes a kernel complain takes it along."""
    item, is_sound = request.node, False
    machine = item.stash[_MACHINE] = machines.take(needs_of(item))
    try:
        machine.begin(f"{name_of_test(item)}:{case_of(item)}")
        yield machine
        if _FAILED not in item.stash or request.config.option.this_guest:
            machine.tidy()
            is_sound = _FAILED not in item.stash
    except Exception as error:
        error.add_note(machine.diagnose())
        raise
    finally:
        for node, log in enumerate(machine.case_logs(), 1):
            (folder / f"dmesg{node}.log").write_text("\n".join([*log, ""]))
        if not is_sound:
            machines.stop()


@pytest.fixture
def guest(machine: Machine) -> Guest:
    return machine.guests[0]


@pytest.fixture
def pair(machine: Machine) -> list[Guest]:
    """Two guests, each with an eth0 that leads to the other."""
    return machine.guests
