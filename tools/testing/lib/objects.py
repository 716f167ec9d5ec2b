# SPDX-License-Identifier: GPL-2.0
"""Drives modules/teardown, on a device and a peer."""

from ..harness.guest import Guest
from .device import Meter
from .link import INITIATOR_ADDRESS, TARGET_ADDRESS, Link, with_peer

_PARAMETERS = "/sys/module/rdma_teardown/parameters"


def load_objects(guest: Guest) -> None:
    guest.load("rdma_teardown")
    guest.defer(guest.unload, "rdma_teardown")


def objects(guest: Guest, command: str) -> None:
    """modules/teardown/main.c has the commands."""
    guest.write(f"{_PARAMETERS}/run", command)


def use_peers(guest: Guest) -> Link:
    link = with_peer(guest)
    load_objects(guest)
    return link


def _hold_packets(link: Link, time: str) -> None:
    """Unlike netem's delay, its slots leave a packet tied to its QP."""
    for device in link.devices:
        device.tc("qdisc replace", f"root netem slot {time}")


def destroy_busy_qps(guest: Guest, rounds: int) -> None:
    """The last QP's packets also outlive its device."""
    link = use_peers(guest)
    device = link.target
    # These keep the stack's own packets out of the queues.
    guest.write(f"/proc/sys/net/ipv6/conf/{device.netdev}/disable_ipv6", 1)
    guest.run(f"ip neighbour change {INITIATOR_ADDRESS} dev {device.netdev} nud permanent")
    guest.run(f"ip -netns peer neighbour change {TARGET_ADDRESS} dev net-peer nud permanent")
    # More packets than a QP may have in the stack.
    guest.write(f"{_PARAMETERS}/blocks", 320)
    guest.run(f"ip link set {device.netdev} mtu 1500")

    meter = Meter(device)
    with device.leaking_nothing(), link.initiator.leaking_nothing():
        if rounds > 1:
            _hold_packets(link, "60ms")
            objects(guest, f"destroy {rounds - 1}")
            device.tc("qdisc delete", "root")
        _hold_packets(link, "1000s")
        objects(guest, "destroy 1")
    assert meter["tail_loss_probes"] >= rounds
    assert meter["sig_blocks_generated"] >= rounds

    device.delete()
    assert device.qdisc_count("qlen") >= 10
