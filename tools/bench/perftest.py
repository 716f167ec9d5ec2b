# SPDX-License-Identifier: GPL-2.0
"""Stock perftest across a veth, between two rsig devices and between two rxe devices.

A program that polls keeps a CPU from the kernel's threads, on which rxe depends more than rsig.
So by the clock at most one end polls, and the other CPU is free. When the clock counts
instructions there is one CPU, and no end polls: that rules out WRITE, which has no event mode.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from testing.harness.machine import Machine
from testing.lib.link import Link
from testing.lib.program_table import perftest
from testing.lib.programs import run, user_link

from .result import Result

ATTEMPTS = 8
PATH_MTUS = {1500: 1024, 9000: 4096}


class Figure(NamedTuple):
    unit: str
    # In perftest's row of results.
    column: int
    scale: float
    target: float
    size: int
    iterations: int
    is_cost: bool = False


# Each has several times as many iterations as the send queue holds, which is 128.
BANDWIDTH = Figure("MiB/s", 3, 1, 2, 65536, 512)
RATE = Figure("msg/s", 4, 1e6, 1.5, 64, 5000)
# The median.
LATENCY = Figure("us", 4, 1, 1, 64, 1000, is_cost=True)


class Case(NamedTuple):
    name: str
    command: str
    figure: Figure
    mtu: int = 1500


class Group(NamedTuple):
    title: str
    cases: tuple[Case, ...]
    by_the_clock: bool = False


GROUPS = {
    "perftest": Group(
        "perftest, by the clock",
        (
            Case("64K WRITE, MTU 1500", "ib_write_bw", BANDWIDTH),
            Case("64K READ, MTU 1500", "ib_read_bw", BANDWIDTH),
            Case("64K WRITE, MTU 9000", "ib_write_bw", BANDWIDTH, 9000),
            Case("64K READ, MTU 9000", "ib_read_bw", BANDWIDTH, 9000),
            Case("64-byte WRITE rate", "ib_write_bw", RATE),
            Case("64-byte SEND rate, events", "ib_send_bw -e", RATE),
            Case("READ latency", "ib_read_lat", LATENCY),
            Case("SEND latency, events", "ib_send_lat -e", LATENCY),
        ),
        by_the_clock=True,
    ),
    "perftest-cost": Group(
        "perftest with events, at an instruction a nanosecond",
        (
            Case("64K SEND, MTU 1500", "ib_send_bw -e", BANDWIDTH),
            Case("64K READ, MTU 1500", "ib_read_bw -e", BANDWIDTH),
            Case("64K SEND, MTU 9000", "ib_send_bw -e", BANDWIDTH, 9000),
            Case("64K READ, MTU 9000", "ib_read_bw -e", BANDWIDTH, 9000),
            Case("64-byte SEND rate", "ib_send_bw -e", RATE),
            Case("64-byte READ rate", "ib_read_bw -e", RATE),
            Case("READ latency", "ib_read_lat -e", LATENCY),
            Case("SEND latency", "ib_send_lat -e", LATENCY),
        ),
    ),
}


def sample(link: Link, case: Case, iterations: int) -> float:
    figure = case.figure
    packets = max(1, figure.size // PATH_MTUS[case.mtu])
    # The search for a peak takes the square of the iterations.
    options = f"-s {figure.size}" + ("" if figure is LATENCY else " --noPeak")
    program = perftest(f"{case.command} {options}", iterations, packets)
    # A busy host spoils perftest's gauging of the clock, and it then reports 0 or infinity.
    for _ in range(ATTEMPTS):
        (row,) = re.findall(f"{program.report}.*", run(link, program), re.M)
        if 0 < (value := float(row.split()[figure.column])) < math.inf:
            return value * figure.scale
    raise RuntimeError(f"{program.name} could not gauge the clock; the host is too busy")


def measure(machine: Machine, group: Group, rounds: int) -> Iterator[Result]:
    samples: dict[tuple[Case, str], list[float]] = defaultdict(list)
    # Round 0 is short and is dropped: the emulator is still translating code.
    for number in range(0 if group.by_the_clock else 1, rounds + 1):
        for mtu in PATH_MTUS:
            for provider in ("rsig", "rxe")[:: -1 if number % 2 else 1]:
                link = user_link(machine.guests[0], provider, provider, mtu)
                for case in (each for each in group.cases if each.mtu == mtu):
                    if number:
                        samples[case, provider].append(sample(link, case, case.figure.iterations))
                    else:
                        sample(link, case, case.figure.iterations // 16)
                machine.tidy()
    for case in group.cases:
        figure, pair = case.figure, (samples[case, "rsig"], samples[case, "rxe"])
        yield Result(
            group.title, case.name, figure.unit, "rxe", *pair, figure.target, figure.is_cost
        )
