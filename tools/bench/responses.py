# SPDX-License-Identifier: GPL-2.0
"""What pipelining saves a target, and what the software path costs it, across a veth.

The guest's clock counts instructions, and without a delay its one CPU is never idle. So the time of
an I/O in microseconds is then thousands of instructions, at both ends together.
"""

from collections.abc import Iterator
from itertools import product

from testing.harness.guest import Guest
from testing.lib.link import Link, veth
from testing.lib.pipeline import run_load

from .result import Result

# A quantity's samples, for each I/O.
Samples = dict[str, list[float]]

GROUPS = ("pipelining", "software-path")
READS = {"read": 100, "write": 0}
DEPTHS = (1, 16)
# Without one, a small transfer has completed when its post returns, and nobody waits for it.
DELAY = "100us"


def sample(link: Link, rounds: int, kib: int, way: str, depth: int, **more: str | int) -> Samples:
    ios, blocks = 480 if kib == 4 else 96, 2 * kib
    samples: Samples = {"CQEs": [], "wakes": [], "us": []}
    for _ in range(rounds):
        meter = link.meter()
        tally = run_load(
            link, ios=ios, blocks=blocks, reads=READS[way], depth=depth, verify=0, **more
        )
        assert tally["misanswered"] == 0
        meter.expect(sig_blocks_checked=0 if more.get("software") else ios * blocks)
        samples["CQEs"].append(tally["completions"] / ios)
        samples["wakes"].append(tally["wakeups"] / ios)
        samples["us"].append(tally["elapsed_ns"] / 1000 / ios)
    return samples | {"kinsn": samples["us"]}


def pipelining(link: Link, rounds: int, title: str, *units: str) -> Iterator[Result]:
    for way, depth in product(READS, DEPTHS):
        ours, theirs = (
            sample(link, rounds, 4, way, depth, method=method)
            for method in ("pipelined", "waiting")
        )
        for unit in units:
            case = f"4K {way}, depth {depth}: {unit}"
            yield Result(title, case, unit, "waiting", ours[unit], theirs[unit], None, is_cost=True)


def software_path(link: Link, rounds: int) -> Iterator[Result]:
    for kib, way, depth in product((4, 128), READS, DEPTHS):
        ours, theirs = (
            sample(link, rounds, kib, way, depth, method="waiting", software=software)["kinsn"]
            for software in (1, 0)
        )
        case = f"{kib}K {way}, depth {depth}"
        yield Result("Software path", case, "kinsn", "device", ours, theirs, None, is_cost=True)


def measure(guest: Guest, group: str, rounds: int) -> Iterator[Result]:
    link = veth(guest)
    if group == "software-path":
        yield from software_path(link, rounds)
        return
    yield from pipelining(link, rounds, "Pipelining", "kinsn", "CQEs", "wakes")
    for device in link.devices:
        device.tc("qdisc add", f"root netem delay {DELAY}")
    yield from pipelining(link, rounds, f"Pipelining, {DELAY} each way", "wakes", "us")
