# SPDX-License-Identifier: GPL-2.0
"""Runs cases that each need a certain disk, on as few connections as possible."""

import random
from collections.abc import Callable
from typing import NamedTuple

from . import device
from .cases import case, plan
from .disk import Disk, Medium, check_format, connect_traced


class Connection(NamedTuple):
    transport: str
    quirks: str
    engine: str = "soft"
    options: tuple[str, ...] = ()


class Case(NamedTuple):
    name: str
    test: Callable[[Disk], None]
    medium: Medium


def on(medium: Medium, *tests: Callable[[Disk], None]) -> list[Case]:
    return [Case(test.__name__, test, medium) for test in tests]


def _run_on(connection: Connection, cases: list[Case]) -> None:
    transport, quirks, engine, options = connection
    device.choose("quirks", quirks)
    device.choose("engine", engine)
    # After a new LUN, the older ones repeat a command, so each disk has its cases in one run.
    media = [each.medium for each in cases]
    cases = sorted(cases, key=lambda each: media.index(each.medium))
    with connect_traced(transport, cases[0].medium, *options) as first:
        disk = first
        for name, test, medium in cases:
            with case(f"{engine} quirks={quirks} {name}"):
                if disk.medium != medium:
                    disk = first.add(medium)
                check_format(disk)
                disk.set_integrity(write_generate=True, read_verify=True)
                test(disk)


def run_suite(suite: dict[Connection, list[Case]]) -> None:
    random.seed(0)
    with plan(sum(map(len, suite.values()))):
        for connection, cases in suite.items():
            _run_on(connection, cases)
