# SPDX-License-Identifier: GPL-2.0
"""With KASAN, lockdep and kmemleak: both transports, teardown, forged packets, rdma_ulp, programs.

The search for leaks covers all that has run in the guest, and takes long. So this is one case.
"""

import pytest

from ..harness.guest import Guest
from ..harness.subcases import Subcases
from ..harness.waiting import eventually
from ..lib.conformance import Conformance
from ..lib.device import Device, choose
from ..lib.disk import IO_LENGTH, connect
from ..lib.leaks import expect_no_leak_by_kmemleak
from ..lib.link import TAP, loopback, veth, with_tap
from ..lib.rust_ulp import expect_tuples_to_cross, run_suite
from ..lib.teardown import Session
from ..lib.unprivileged import remove_under_traffic, run_group, user_link


def nvme_survives_the_loss_of_its_netdev(guest: Guest) -> None:
    session = Session(guest, "nvme", "soft")
    session.survive("delete_netdev")
    session.finish()


def iser_crosses_a_veth(guest: Guest) -> None:
    """Only this kernel checks alignment, which iSER's work requests lack."""
    choose(guest, "engine", "mlx5")
    link = veth(guest)
    # fq holds the initiator's packets, and is short enough to refuse some.
    link.initiator.tc("qdisc add", "root fq maxrate 2mbit flow_limit 8")
    disk = connect(link, "iser")
    meter = link.meter()
    disk.expect_protected_io()
    assert meter.at(link.initiator)["send_errors"] >= 1
    assert link.target.sent_bytes() >= IO_LENGTH
    disk.expect_corruption_caught()


def rust_ulp_crosses_a_veth_that_then_goes(guest: Guest) -> None:
    choose(guest, "engine", "mlx5")
    link = veth(guest)
    expect_tuples_to_cross(link, Subcases())
    guest.run(f"rdma dev set {link.initiator} name renamed")
    guest.run("ip link delete", link.target.netdev)
    eventually(lambda: link.target.is_gone() and Device(guest, "renamed").is_gone())


def rust_ulp_keeps_its_rules(guest: Guest) -> None:
    choose(guest, "engine", "mlx5")
    loopback(guest)
    run_suite(guest, Subcases(), "signatures")
    guest.unload("rdma_ulp")


def rust_queues_lend_and_end(guest: Guest) -> None:
    link = veth(guest)
    run_suite(guest, Subcases(), "queues")
    run_suite(guest, Subcases(), "wildcard_removal", when_ready=link.target.delete)
    guest.unload("rdma_ulp")


def forged_packets_harm_nothing(guest: Guest) -> None:
    groups = "rsig_drops,rsig_naks,rsig_responses,rsig_mads"
    Conformance(Subcases()).passes(with_tap(guest), groups, f"tap={TAP}")


def programs_are_abused_and_lose_their_module(guest: Guest) -> None:
    link = user_link(guest)
    run_group(link, Subcases(), "abuse")
    remove_under_traffic(link, "unload_module")


@pytest.mark.machine(KERNEL="debug", KDIR="", PARALLEL=1)
def test_checks_pass(machine, guest, subcases):
    for step in (
        nvme_survives_the_loss_of_its_netdev,
        iser_crosses_a_veth,
        rust_ulp_crosses_a_veth_that_then_goes,
        rust_ulp_keeps_its_rules,
        rust_queues_lend_and_end,
        forged_packets_harm_nothing,
        programs_are_abused_and_lose_their_module,
    ):
        subcases.run(step.__name__, step, guest)
        machine.tidy()
    guest.load("rdma_rsig")
    subcases.run("unloads_without_a_leak", expect_no_leak_by_kmemleak, guest)
