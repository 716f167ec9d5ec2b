# SPDX-License-Identifier: GPL-2.0
"""Runs modules/pipeline, whose target is at the link's target."""

from ..harness.foreign_results import from_ktap
from ..harness.subcases import Subcases, essence
from .link import Link

_MODULE = "rdma_pipeline"


def _report_of(link: Link, group: str, *parameters: str) -> tuple[int, str]:
    guest, prefix = link.target.guest, f"{_MODULE}: "
    netdevs = f"netdevs={link.target.netdev},{link.initiator.netdev}"
    log = guest.log.watch()
    result = guest.attempt(f"modprobe {_MODULE} {netdevs} group={group}", *parameters)
    guest.unload(_MODULE)
    lines = [line.removeprefix(prefix) for line in log.lines(f"^{prefix}")]
    return result.status, "\n".join([*lines, result.text])


def run_cases(link: Link, group: str, subcases: Subcases) -> None:
    chosen = [f"case={essence(subcases.chosen)}"] if subcases.chosen else []
    with link.target.leaking_nothing(), link.initiator.leaking_nothing():
        status, report = _report_of(link, group, *chosen)
    subcases.add(from_ktap(report, "  "), report)
    assert status == 0


def run_load(link: Link, **parameters: str | int) -> dict[str, int]:
    """Takes the parameters of load.c, and returns its tally."""
    status, report = _report_of(link, "load", *(f"{k}={v}" for k, v in parameters.items()))
    assert status == 0, report
    words = " ".join(line.partition("# tally:")[2] for line in report.splitlines()).split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))
