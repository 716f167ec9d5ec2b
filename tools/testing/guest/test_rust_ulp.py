# SPDX-License-Identifier: GPL-2.0
"""The Rust API for ULPs: its sample, and the suites of modules/rust_ulp."""

import pytest

from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.device import Device, choose, rising
from ..lib.link import Link, loopback, with_peer
from ..lib.rust_ulp import expect_tuples_to_cross, list_suites, run_suite

SAMPLE = "modprobe rust_sig_sample ipv4=0xc0000201"

# Each suite, and the kinds of device that it runs on: an engine of rsig, or rxe.
SUITES = {
    "connections": "soft rxe",
    "messages": "soft rxe",
    "signatures": "soft mlx5",
    "ranges": "soft rxe",
    "rsig_ranges": "soft mlx5",
    "immediate_sends": "soft rxe",
    "immediate_writes": "soft mlx5",
    "srqs": "soft rxe",
    "counters": "soft mlx5",
    "no_counters": "rxe",
}
REMOVALS = {
    "counter_removal": "soft",
    "idle": "soft",
    "busy": "soft mlx5",
    "srq_removal": "soft",
    "queue_removal": "soft rxe",
    "wildcard_removal": "soft",
}
# These cross a veth. On rxe, signatures take the software path.
QUEUE_SUITES = {
    "peers": "soft rxe",
    "queues": "soft mlx5 rxe",
    "protection": "soft mlx5 rxe",
    "pipelining": "soft",
}
WITH_CASES_OF_THEIR_OWN = ("arrival", "forget", "queue_forget", "wire")


def each_of(suites: dict[str, str]) -> pytest.MarkDecorator:
    pairs = [(suite, kind) for suite, kinds in suites.items() for kind in kinds.split()]
    return pytest.mark.parametrize(("suite", "kind"), pairs)


@pytest.fixture
def kind() -> str:
    return "soft"


@pytest.fixture
def doomed_device(guest: Guest, kind: str) -> Device:
    """A pair of the module's has one PD, and so needs a loopback."""
    if kind != "rxe":
        choose(guest, "engine", kind)
    device = loopback(guest, "rxe" if kind == "rxe" else "rsig").target
    guest.run(f"ip address add 2001:db8::1/64 dev {device.netdev} nodad")
    eventually(lambda: device.has_gid("2001:0db8:"))
    return device


@pytest.fixture
def device(guest: Guest, doomed_device: Device) -> Device:
    """The case must leave no resources on it, and break no rule of mlx5."""
    device, before = doomed_device, doomed_device.resources()

    def check() -> None:
        assert device.resources() == before
        assert device.provider == "rxe" or device.counters()["sig_misuses"] == 0

    guest.defer(check)
    return device


@pytest.fixture
def far_link(guest: Guest, kind: str) -> Link:
    if kind != "rxe":
        choose(guest, "engine", kind)
    provider = "rxe" if kind == "rxe" else "rsig"
    return with_peer(guest, provider, provider)


@pytest.mark.parametrize("kind", ["soft", "mlx5"])
def test_sample_finds_the_bad_block(guest, device):
    log = guest.log.watch()
    # Only the target checks the write. Both ends check the read.
    counts = {"sig_blocks_generated": 8, "sig_blocks_checked": 24, "sig_guard_errors": 2}
    with rising(device, **counts, sig_reftag_errors=0, sig_apptag_errors=0):
        guest.run(SAMPLE)
    guest.unload("rust_sig_sample")
    assert log.lines("the target found a bad guard in block 5$")
    assert log.lines("the initiator found a bad guard in block 5$")


def test_sample_fails_on_a_wrong_verdict(guest, device):
    with device.injecting("data send"):
        guest.fails("Invalid or incomplete multibyte", SAMPLE)


def test_sample_needs_an_address(guest, device):
    guest.fails("Cannot assign requested address", "modprobe rust_sig_sample")


@pytest.mark.parametrize("kind", ["rxe"])
def test_sample_needs_signatures(guest, device):
    guest.fails("Operation not supported", SAMPLE)


def test_every_suite_is_run(guest):
    assert list_suites(guest).keys() == {
        *SUITES,
        *QUEUE_SUITES,
        *REMOVALS,
        *WITH_CASES_OF_THEIR_OWN,
    }


@each_of(SUITES)
def test_suite(guest, device, subcases, suite):
    run_suite(guest, subcases, suite)


@each_of(QUEUE_SUITES)
def test_queues(guest, far_link, subcases, suite):
    meter, sent = far_link.meter(), far_link.target.sent_bytes()
    with far_link.target.leaking_nothing(), far_link.initiator.leaking_nothing():
        run_suite(guest, subcases, suite, client=far_link.initiator)
    assert far_link.target.sent_bytes() > sent
    if far_link.rsig_devices:
        meter.expect(sig_misuses=0, icrc_errors=0)


def test_unloading_its_module_stops_a_forgotten_queue(guest, doomed_device, subcases):
    log = guest.log.watch()
    run_suite(guest, subcases, "queue_forget")
    assert len(log.lines("a forgotten queue has ended$")) == 2


@each_of(REMOVALS)
def test_survives_removal(guest, doomed_device, subcases, suite):
    run_suite(guest, subcases, suite, when_ready=doomed_device.delete)


def test_follows_a_second_device(guest, device, subcases):
    second = Device(guest, "second", "ulp1")
    guest.batch("ip", "link add ulp1 up type dummy", "address add 203.0.113.1/24 dev ulp1")
    run_suite(guest, subcases, "arrival", when_ready=second.add)


def test_unloading_destroys_forgotten_handles(guest, device, subcases):
    guest.defer(guest.unload, "rdma_ulp")
    log = guest.log.watch()
    run_suite(guest, subcases, "forget")
    assert len(log.lines("a forgotten client has lost its device$")) == 1
    assert "type RC" in guest.run(f"rdma resource show qp link {device}/1")


def test_tuples_cross_a_veth(link, subcases):
    expect_tuples_to_cross(link, subcases)


def test_modules_unload(guest, doomed_device, subcases):
    run_suite(guest, subcases, "messages")
    guest.run("rmmod rdma_ulp rdma_rsig")


def test_only_the_ulp_module_needs_rdma_cm(guest):
    assert "rdma_cm" in guest.run("modinfo --field depends rdma_ulp")
    assert "rdma_cm" not in guest.run("modinfo --field depends rdma_rsig")
