# SPDX-License-Identifier: GPL-2.0
"""How the cost of protected transfers grows."""

from collections.abc import Iterator

from testing.harness.guest import Guest
from testing.lib.device import Meter
from testing.lib.link import loopback

from .result import Result

# A cost that is 20% higher.
FLAT = 0.833
CASES = (
    ("1M transfers", "128K", "pages=32,256"),
    ("1,000 QPs", "10 QPs", "qps=10,1000"),
    ("100,000 MRs", "1,000 MRs", "mrs=1000,100000"),
)


def measure(guest: Guest, rounds: int) -> Iterator[Result]:
    def samples(load: str) -> list[float]:
        return [*map(float, guest.read(f"/sys/module/rsig_growth/parameters/{load}").split(","))]

    # Each load has its own device, so that the small one has small tables.
    small, large = (loopback(guest, name=name).target for name in ("small", "large"))
    for case, peer, parameter in CASES:
        meter = Meter(large)
        netdevs = f"netdevs={small.netdev},{large.netdev}"
        guest.load("rsig_growth", netdevs, f"rounds={3 * rounds}", parameter)
        assert meter["sig_blocks_checked"], "no block was checked"
        yield Result("Growth", case, "KiB/s", peer, samples("large"), samples("small"), FLAT)
        guest.unload("rsig_growth")
