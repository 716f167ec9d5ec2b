# SPDX-License-Identifier: GPL-2.0
"""MR counters on both engines, with rsig and rxe peers, and their sample under loss."""

import pytest

from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.device import Meter
from ..lib.fixtures import each_engine, on_mlx5, with_fresh_module
from ..lib.link import Link, with_peer

SAMPLE = "ib_mr_counter_sample"


@pytest.fixture
def link(rsig: Guest, engine: str) -> Link:
    # No case may leave the module in use.
    rsig.defer(rsig.unload, "rdma_rsig")
    return with_peer(rsig, {"soft": "rxe", "mlx5": "rsig"}[engine])


def run_sample(guest: Guest, parameters: str) -> None:
    log = guest.log.watch()
    guest.run(f"modprobe {SAMPLE} {parameters}")
    guest.unload(SAMPLE)
    assert log.lines("transfers of .* arrays were overwritten, and read intact")


@each_engine
def test_counts(link, conformance):
    run = conformance.passes(link.target, "rsig_counters", "peer=peer0")
    # Four layouts have tuples to check in a READ, and three in a WRITE.
    run.meter.expect(sig_guard_errors=7, remote_access_errors=7, delayed_read_counts=0)


@each_engine
def test_keeps_its_promise(link, conformance):
    meter = conformance.passes(link.target, "rsig_counter_loss", "peer=peer0").meter
    # Replays from the copy pass no engine, so the bad block is found once.
    meter.expect(sig_blocks_checked=10, sig_guard_errors=1, qp_errors=0, delayed_read_counts=0)
    assert meter["duplicate_pkts"] >= 6


@with_fresh_module
def test_delays_beyond_its_limit(link, conformance):
    run = conformance.passes(link.target, "rsig_counter_limit", "peer=peer0")
    run.meter.expect(delayed_read_counts=2)
    assert run.lines("has no room to copy a READ of 1 bytes")


def test_sample_refuses_bad_parameters(guest, link):
    with link.target.leaking_nothing():
        guest.fails("Operation not supported", f"modprobe {SAMPLE} owner=peer0")
        guest.fails("No such device", f"modprobe {SAMPLE} reader=none")
        guest.fails("Invalid argument", f"modprobe {SAMPLE} transfers=0")
        guest.fails("Invalid argument", f"modprobe {SAMPLE} kib=1025")


@on_mlx5
def test_sample_takes_its_largest_arrays(guest, link):
    run_sample(guest, "transfers=2 arrays=2 kib=1024")


@each_engine
def test_sample_survives_loss(guest, link, engine):
    owner, size = link.target, "arrays=4 kib=8" if engine == "soft" else ""
    for device in link.devices:
        device.tc("qdisc add", "root netem loss 5%")
    meter = Meter(owner)

    def has_lost_responses() -> bool:
        run_sample(guest, f"reader=peer0 {size}")
        return owner.qdisc_count("drops") >= 3 and meter["retransmitted_pkts"] > 0

    with owner.leaking_nothing():
        eventually(has_lost_responses)
    meter.expect(qp_errors=0, delayed_read_counts=0)


def test_another_provider_can_have_the_hooks(guest):
    """The module's checks run as it loads, on a device of its own."""
    guest.load("rdma_ext_ops_test")
    guest.unload("rdma_ext_ops_test")
