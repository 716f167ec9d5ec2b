# SPDX-License-Identifier: GPL-2.0
"""Runs modules/conformance, and holds a device's counters and messages to its report."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..harness.foreign_results import from_ktap
from ..harness.subcases import Subcases, essence
from .device import DYNAMIC_DEBUG, Device, Meter, SoftwarePath

MODULE = "rdma_conformance"
_PREFIX = f"{MODULE}: "
# The parameters that ask for the software path. A run's meter then has that path's counters.
FALLBACK, ALWAYS = SOFTWARE = "software=fallback", "software=always"
# In the order of the module's line "# reference:".
REFERENCE_COUNTERS = (
    "sig_blocks_checked",
    "sig_blocks_generated",
    "sig_guard_errors",
    "sig_apptag_errors",
    "sig_reftag_errors",
)


class Run(NamedTuple):
    # All that the kernel logged meanwhile.
    log: list[str]
    meter: Meter

    @property
    def report(self) -> str:
        return "\n".join(line[len(_PREFIX) :] for line in self.log if line.startswith(_PREFIX))

    def lines(self, pattern: str) -> list[str]:
        return [line for line in self.log if re.search(pattern, line)]

    def capabilities(self) -> str:
        (line,) = self.lines("# signatures: ")
        return line.split("# signatures: ")[1]

    def before_each(self, result: str) -> dict[str, str]:
        """Returns, for each case that is "ok" or "not ok", what was logged since the last case."""
        said: dict[str, str] = {}
        text = ""
        for line in self.log:
            if match := re.match(rf"{_PREFIX}  (ok|not ok) \d+ (.*)", line):
                said |= {match[2]: text} if match[1] == result else {}
                text = ""
            else:
                text += f"{line}\n"
        return said


def load(device: Device, groups: str, *parameters: str) -> tuple[str, Run]:
    """Returns modprobe's complaint, if it has one. Nothing may leak either way."""
    guest = device.guest
    meter = Meter(*([device] if device.provider == "rsig" else []))
    if any(each in SOFTWARE for each in parameters):
        guest.load("rdma_rsig")
        meter = Meter(SoftwarePath(guest))
    log = guest.log.watch()
    with device.leaking_nothing():
        result = guest.attempt(f"modprobe {MODULE} device={device} groups={groups}", *parameters)
        guest.unload(MODULE)
    return (result.text or "no cause") if result.status else "", Run(log.lines(), meter)


def fails(message: str, device: Device, groups: str, *parameters: str) -> Run:
    """The module must not load, and modprobe or the module must say this."""
    complaint, run = load(device, groups, *parameters)
    assert complaint
    assert message in complaint + run.report
    return run


class Conformance:
    """The module's cases become subcases."""

    def __init__(self, subcases: Subcases) -> None:
        self._subcases = subcases

    def passes_unpinned(self, device: Device, groups: str, *parameters: str) -> Run:
        """Every case passes, and none is skipped."""
        chosen = [f"case={essence(self._subcases.chosen)}"] if self._subcases.chosen else []
        complaint, run = load(device, groups, *chosen, *parameters)
        details = "\n".join([complaint, *run.lines(rf"^{_PREFIX}(?!  ok )")[:40]])
        subtests = run.report.split("# Subtest: ")[1:]
        self._subcases.add([case for text in subtests for case in from_ktap(text, "  ")], details)
        assert not complaint
        assert set(from_ktap(run.report)) == {(group, "ok") for group in groups.split(",")}
        return run

    def passes(self, device: Device, groups: str, *parameters: str) -> Run:
        """And with rsig's exact offsets and values."""
        return self.passes_unpinned(device, groups, "pin_rsig=1", *parameters)

    def passes_block_for_block(self, device: Device, groups: str, *parameters: str) -> Run:
        """The device also counted just the blocks that the module's reference did."""
        run = self.passes(device, groups, *parameters)
        (line,) = run.lines("# reference: ")
        counts = dict(zip(REFERENCE_COUNTERS, map(int, re.findall(r"\d+", line)), strict=True))
        assert any(count for name, count in counts.items() if name.endswith("_errors"))
        run.meter.expect(**counts)
        assert not run.meter.rises().get("qp_errors")
        return run

    def passes_and_names_each_cause(self, device: Device, groups: str, *parameters: str) -> Run:
        """A refusal's case quotes the words that the debug message before it must contain."""
        device.guest.write(DYNAMIC_DEBUG, "module rdma_rsig +p")
        device.guest.defer(device.guest.write, DYNAMIC_DEBUG, "module rdma_rsig -p")
        run = self.passes(device, groups, *parameters)
        for name, said in run.before_each("ok").items():
            for words in name.split('"')[1:2]:
                assert re.search(f"^rdma_rsig: .*{re.escape(words)}", said, re.M), name
        return run

    def passes_on_any_engine(self, device: Device, group: str) -> None:
        CHECKS[group](self, device, group).meter.expect(sig_misuses=0)


# What each engine must pass, and how closely it is watched.
CHECKS: dict[str, Callable[[Conformance, Device, str], Run]] = {
    **dict.fromkeys(
        ("regions", "transport", "queues", "protection", "rsig_choices", "rsig_recovery"),
        Conformance.passes,
    ),
    **dict.fromkeys(
        ("checks", "corruption", "status", "matrix", "rsig_matrix", "formats"),
        Conformance.passes_block_for_block,
    ),
    **dict.fromkeys(
        ("refusals", "rsig_refusals", "capabilities"), Conformance.passes_and_names_each_cause
    ),
}
