# SPDX-License-Identifier: GPL-2.0
"""What packets meet below the IP stack: qdiscs, transmit queues, priorities, bonds and MTUs."""

import itertools
import os
import re
import time

import pytest

from ..agent import processes
from ..harness.guest import Guest, in_background, repeating
from ..harness.waiting import eventually
from ..lib.capture import start_tcpdump
from ..lib.disk import IO_LENGTH, IO_OFFSET, MIB, Disk, connect, link_options
from ..lib.fixtures import with_fresh_module
from ..lib.link import (
    INITIATOR_ADDRESS,
    TARGET_ADDRESS,
    Link,
    ends_in,
    join,
    loopback,
    veth,
    veth_commands,
)
from ..lib.trace import TRACING, Trace

WORKER_CPUS = "/sys/devices/virtual/workqueue/rdma_rsig/cpumask"


@pytest.fixture
def link(rsig: Guest) -> Link:
    return veth(rsig, "numtxqueues 2 numrxqueues 2")


def set_qdisc(link: Link, arguments: str) -> None:
    for end in link.devices:
        end.tc("qdisc replace", arguments)
        # A qdisc runs on any CPU, and a veth receives on that one. So RPS must keep each flow in
        # order, as a NIC's receive queues do.
        for queue in end.guest.find(f"/sys/class/net/{end.netdev}/queues/rx-*"):
            end.guest.write(f"{queue}/rps_cpus", 3)


def qdisc_drops(link: Link) -> int:
    return sum(end.qdisc_count("drops") for end in link.devices)


def move_without_waste(disk: Disk) -> None:
    """Both directions together carry at most 5% more than blocks, tuples and headers."""
    link, blocks, mtu, headers = disk.link, 2 * 4 * MIB // 512, 4096, 58
    before = sum(end.sent_bytes() for end in link.devices)
    with link.rising(sig_blocks_checked=2 * blocks, sent_naks=0, out_of_sequence_pkts=0):
        # One CPU means one QP: a qdisc that takes packets from two at once reports its drops to
        # neither.
        disk.verify_with_fio("--name=move --bs=1M --iodepth=2 --size=4M --cpus_allowed=0", "write")
    sent = sum(end.sent_bytes() for end in link.devices) - before
    assert blocks * 520 <= sent <= blocks * 520 * (mtu + headers) / mtu * 1.05


def test_fq_never_overflows(link, disk):
    set_qdisc(link, "root fq maxrate 20mbit")
    move_without_waste(disk)
    assert qdisc_drops(link) == 0


def test_local_drops_are_not_loss(link, disk):
    set_qdisc(link, "root tbf rate 20mbit burst 10k limit 40k")
    meter = link.meter()
    move_without_waste(disk)
    assert meter["send_errors"] == qdisc_drops(link) >= 100


def test_xps_keeps_the_order(guest, link, disk):
    """Each CPU has a queue of its own, and one of them is slow."""
    set_qdisc(link, "root handle 1: mq")
    set_qdisc(link, "parent 1:1 netem delay 10ms")
    for end, queue in itertools.product(link.devices, (0, 1)):
        guest.write(f"/sys/class/net/{end.netdev}/queues/tx-{queue}/xps_cpus", 1 << queue)
    guest.set(WORKER_CPUS, 1)
    masks = itertools.cycle((2, 1))

    def move_the_workers() -> None:
        guest.write(WORKER_CPUS, next(masks))
        time.sleep(0.02)

    with repeating(move_the_workers):
        move_without_waste(disk)


def test_packets_may_use_the_reserves(guest, disk):
    event = "kmem/kmem_cache_alloc"
    trace, meter = Trace(guest, event), disk.link.meter()
    disk.write_random()
    guest.write(f"{TRACING}/events/{event}/enable", 0)
    texts = [each["text"] for each in trace.take()["kmem_cache_alloc"]]
    could = [text for text in texts if re.search("call_site=__alloc_skb.*MEMALLOC", text)]
    # One buffer holds at most 15 full packets.
    assert len(could) >= meter["sent_pkts"] // 15 >= IO_LENGTH // 4096 // 15


def test_sockets_may_use_the_reserves(rsig):
    calls = "sk_set_memalloc", "sk_clear_memalloc"
    trace = Trace(rsig, kprobes={call: call for call in calls})
    loopback(rsig).target.delete()
    events = trace.take()
    # One socket is for IPv4, and one for IPv6.
    assert [len(events[call]) for call in calls] == [2, 2]


@with_fresh_module
@pytest.mark.parametrize(
    ("end", "cause"),
    [("initiator", "route.s.MTU"), ("target", "compare.the.MTUs")],
    ids=["initiator", "target"],
)
def test_shrinking_mtu_is_named(guest, link, end, cause):
    """The IP stack refuses what is too long for its own end, and the veth for the other."""
    disk, netdev = connect(link, "nvme"), getattr(link, end).netdev
    log = guest.log.watch()
    guest.run(f"ip link set {netdev} mtu 1500")
    writer = in_background(disk.write_random)
    eventually(lambda: log.lines(f"^rdma_rsig: {link.initiator}: cannot send .*{cause}"))
    assert guest.run("ip route show table all cache") == ""
    guest.run(f"ip link set {netdev} mtu 9000")
    disk.expect_data(IO_OFFSET, writer.result())


def test_tos_sets_the_priority_but_cannot_set_ecn(rsig):
    """The TOS means "low delay" and "congestion experienced".

    The first gives priority 6, which the VLANs map to service level 5.
    """
    ends, vlans = ends_in(rsig), ("vlan-target", "vlan-initiator")
    commands = veth_commands(rsig, ends) + [
        f"link add {vlan} link {end.netdev} up type vlan id 7 egress-qos-map 6:5 5:1"
        for vlan, end in zip(vlans, ends, strict=True)
    ]
    join(rsig, *vlans, *commands)
    link = Link(*ends, vlans=vlans).add_devices()
    rsig.load("rdma_cm")
    for end in ends:
        settings = f"/sys/kernel/config/rdma_cm/{end}"
        rsig.make_folders(settings)
        rsig.write(f"{settings}/ports/1/default_roce_tos", 0x13)
        rsig.call(os.rmdir, settings)
    disk = connect(link, "nvme")

    tcpdump = start_tcpdump(rsig, f"-env -c 40 -i {link.target.netdev} udp port 4791")
    for _ in range(20):
        disk.write_random(length=4096)
    status, packets, _ = rsig.call(processes.wait, tcpdump)
    assert status == 0
    assert len(re.findall(r"vlan 7, p 5, .*\(tos 0x12,ECT\(0\), ", packets)) == 40
    for address in TARGET_ADDRESS, INITIATOR_ADDRESS:
        assert re.search(f"^ *{address}", packets, re.M)


def test_bond_fails_over_and_reports_its_state(rsig):
    """Each end is a bond, and two veths join them."""
    ends = ends_in(rsig)
    bonds = near, far = ends[0].netdev, ends[1].netdev
    rsig.load("veth")
    rsig.load("bonding", "max_bonds=0")
    rsig.batch("ip", *(f"link add {b} up type bond mode active-backup miimon 100" for b in bonds))
    for path in "first", "second":
        rsig.run(f"ip link add {path}-0 master {near} type veth peer name {path}-1")
        rsig.run(f"ip link set {path}-1 master {far}")
        eventually(lambda: all(rsig.read(f"/sys/class/net/{b}/carrier") == "1" for b in bonds))
    join(rsig, near, far)
    link = Link(*ends).add_devices()
    disk = connect(link, "nvme")
    data = disk.write_random()

    log = rsig.log.watch()
    rsig.run("ip link set first-0 down")
    disk.expect_data(IO_OFFSET, data)
    assert int(rsig.read("/sys/class/net/second-0/statistics/tx_bytes")) >= IO_LENGTH
    assert [end.counters()["qp_errors"] for end in ends] == [0, 0]
    disk.disconnect()

    rsig.run("ip link set second-0 down")
    eventually(lambda: log.lines(f"{link.target}: Port: 1 Link DOWN"))
    log = rsig.log.watch()
    rsig.run("ip link set first-0 up")
    eventually(lambda: log.lines(f"{link.target}: Port: 1 Link ACTIVE"))


@with_fresh_module
def test_unequal_mtus_are_named(guest, link):
    netdev, log = link.target.netdev, guest.log.watch()
    guest.run(f"ip link set {netdev} mtu 1500")
    guest.fails("connect", "rsig-disk up nvme", *link_options(link))
    assert log.lines(f"^rdma_rsig: .*path MTU of 4096 does not fit the MTU of {netdev};")
