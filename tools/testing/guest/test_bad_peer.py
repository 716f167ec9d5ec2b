# SPDX-License-Identifier: GPL-2.0
"""A peer that forges packets gets the right answer or none, and harms nothing."""

import re
import time

import pytest

from ..harness.guest import Guest
from ..lib.conformance import MODULE, Run
from ..lib.device import Device, choose, reload_rsig
from ..lib.fixtures import each_engine, with_fresh_module
from ..lib.link import TAP, with_peer, with_tap

FAILED_QP = "QP 0x[0-9a-f]* has failed: "

pytestmark = with_fresh_module


@pytest.fixture
def device(rsig: Guest) -> Device:
    return with_tap(rsig)


def complaints(run: Run) -> list[str]:
    """What rsig or the RDMA core has logged."""
    return run.lines(f"^(?!{MODULE}: ).*(rsig|ib_|infiniband|MAD)")


@pytest.mark.parametrize(
    ("engine", "group"),
    [
        ("mlx5", "rsig_drops"),
        ("soft", "rsig_drops"),
        ("soft", "rsig_mads"),
        ("soft", "rsig_floods"),
    ],
)
def test_withstands_without_a_word(device, conformance, group):
    assert not complaints(conformance.passes(device, group, f"tap={TAP}"))


@each_engine
def test_logs_only_some_failed_qps(device, conformance):
    start = time.monotonic()
    run = conformance.passes(device, "rsig_naks,rsig_responses", f"tap={TAP}")
    # The kernel's rate limit lets ten lines through every five seconds.
    most = 10 * ((time.monotonic() - start) // 5 + 2)
    assert not [line for line in complaints(run) if not re.search(FAILED_QP, line)]
    assert run.meter["qp_errors"] >= 100
    assert 1 <= len(run.lines(FAILED_QP)) <= most


def test_numbers_are_not_guessable(guest, conformance):
    """Also from one load of the module to the next."""
    first_numbers = []
    for engine in "mlx5", "soft":
        reload_rsig(guest)
        choose(guest, "engine", engine)
        device = with_tap(guest)
        first_numbers += conformance.passes(device, "rsig_guessing").lines("# the first ")
        guest.run("ip link delete", device.netdev)
    assert len(set(first_numbers)) == len(first_numbers) == 2 * 3


def test_overflow_is_counted(device, conformance):
    run = conformance.passes(device, "queues")
    run.meter.expect(qp_errors=1)
    assert run.meter["cq_overflows"] >= 1
    assert len(run.lines("a CQ has overflowed")) == 1


@each_engine
def test_rxe_reads_and_writes_tuples(rsig, conformance):
    """A peer without signatures meets the tuples on the wire."""
    conformance.passes_block_for_block(with_peer(rsig, "rxe").target, "remote_pi", "peer=peer0")
