# SPDX-License-Identifier: GPL-2.0
"""Runs modules/rust_ulp, which lists its suites and their cases."""

import functools
from collections.abc import Callable

from ..harness.guest import Guest, in_background
from ..harness.subcases import Subcase, Subcases
from ..harness.waiting import eventually
from .device import Device, Meter
from .link import Link

_MODULE = "rust_ulp_test"


@functools.cache
def list_suites(guest: Guest) -> dict[str, dict[str, int]]:
    """Returns the name and number of each suite's cases."""
    log = guest.log.watch()
    guest.run("modprobe", _MODULE)
    guest.unload(_MODULE)
    suites: dict[str, dict[str, int]] = {}
    for line in log.lines(f"^{_MODULE}: case "):
        number, path = line.split()[2:]
        suite, case = path.split("/")
        suites.setdefault(suite, {})[case] = int(number)
    return suites


def run_suite(
    guest: Guest,
    subcases: Subcases,
    suite: str,
    when_ready: Callable[[], object] | None = None,
    client: Device | None = None,
) -> None:
    """A suite of one case may wait for something to happen to its devices.

    Queues connect from the namespace of the client's device.
    """
    cases = {name: n for name, n in list_suites(guest)[suite].items() if subcases.includes(name)}
    assert cases, f"{suite} has no such case"
    log = guest.log.watch()
    command = f"modprobe {_MODULE} first={min(cases.values())} count={len(cases)}"
    command = client.in_netns(command) if client else command
    loading = in_background(lambda: guest.attempt(command))
    if when_ready:
        eventually(lambda: log.lines(f"^{_MODULE}: ready$") or loading.done())
        when_ready()
    result = loading.result()
    guest.unload(_MODULE)

    passed = [line.split()[-1] for line in log.lines(f"^{_MODULE}: ok ")]
    details = "\n".join([result.text, *log.lines(f"^{_MODULE}: (?!ok )")])
    subcases.add((Subcase(name, "ok" if name in passed else "not ok") for name in cases), details)
    assert result.status == 0


def expect_tuples_to_cross(link: Link, subcases: Subcases) -> None:
    meter, sent = Meter(link.target), link.initiator.sent_bytes()
    run_suite(link.target.guest, subcases, "wire")
    meter.expect(sig_blocks_generated=24, sig_blocks_checked=24, sig_guard_errors=1)
    assert link.initiator.sent_bytes() - sent >= 24 * 520
