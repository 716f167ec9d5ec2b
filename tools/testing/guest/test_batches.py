# SPDX-License-Identifier: GPL-2.0
"""Packets cross the stack in batches and in order, whichever offloads a netdev has."""

import pytest

from ..agent import processes
from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.capture import start_tcpdump
from ..lib.disk import MIB, Disk, connect
from ..lib.link import TARGET_ADDRESS, Link, shape_arrivals, veth, with_peer

CUT_UP = "tso off tx-udp-segmentation off"
UDP_SEGMENT = 103


@pytest.fixture
def link(rsig: Guest) -> Link:
    return veth(rsig, mtu=1500)


def set_offloads(link: Link, offloads: str) -> None:
    for end in link.devices:
        end.guest.run(f"ethtool --offload {end.netdev} {offloads}")


def packets_per_datagram(disk: Disk) -> float:
    before, meter = disk.link.target.udp_count("InDatagrams"), disk.link.meter()
    # With GRO a veth has a ring of 256 packets, and its drops would pass for disorder.
    blocks = disk.verify_with_fio("--name=move --bs=64k --iodepth=3 --size=2M", "write")
    meter.expect(sig_blocks_checked=2 * blocks, out_of_sequence_pkts=0, sent_naks=0)
    disk.link.expect_no_errors(meter)
    assert meter["rcvd_pkts"] >= 4 * MIB // 1024
    return meter["rcvd_pkts"] / (disk.link.target.udp_count("InDatagrams") - before)


# A veth keeps only each CPU's packets in order.
@pytest.mark.machine(CPUS=1)
@pytest.mark.parametrize(
    ("offloads", "least", "most"),
    [
        ("gro off", 4, 64),
        (f"{CUT_UP} gro on", 4, 64),
        (f"{CUT_UP} tx off sg off gro on", 4, 64),
        (f"{CUT_UP} tx off sg off gro off", 1, 1),
    ],
    ids=["whole", "gro", "gro-of-copies", "none"],
)
def test_batches_arrive(link, disk, offloads, least, most):
    set_offloads(link, offloads)
    assert least * 0.99 <= packets_per_datagram(disk) <= most * 1.01
    disk.expect_corruption_caught()


def test_one_segment_means_no_udp_checksum(guest, link):
    for end in link.devices:
        guest.run(f"ip link set {end.netdev} gso_max_segs 1")
    disk = connect(link, "nvme")
    tcpdump = start_tcpdump(guest, f"-nvv -c 300 -i {link.target.netdev} udp port 4791")
    disk.expect_protected_io()
    status, packets, _ = guest.call(processes.wait, tcpdump)
    assert status == 0 and packets.count("[no cksum]") == 300


def test_each_packet_of_a_mixed_batch_is_judged(rsig):
    """They name QP 1 and unknown QPs in turn, and the last has no whole header."""
    link = with_peer(rsig)
    program = f"""import socket
sender = socket.socket(type=socket.SOCK_DGRAM)
sender.setsockopt(socket.SOL_UDP, {UDP_SEGMENT}, 512)
batch = b"".join(qpn.to_bytes(8).ljust(512) for qpn in (1, 1, 7, 1, 8, 8, 9, 1))
sender.sendto(batch + bytes(5), ("{TARGET_ADDRESS}", 4791))"""
    meter, before = link.meter().at(link.target), link.target.udp_count("InDatagrams")
    rsig.run(link.initiator.in_netns("python3 -S -c"), program)
    eventually(lambda: meter["icrc_errors"] >= 9)
    assert {name: rise for name, rise in meter.rises().items() if rise} == {"icrc_errors": 9}
    assert link.target.udp_count("InDatagrams") - before == 1


def test_marks_draw_cnps_and_spare_drops(link, disk):
    """The queue marks instead of dropping. The target WRITEs what is read, and READs the rest."""
    # Its router solicitations cannot be marked.
    for end in link.devices:
        disk.guest.write(f"/proc/sys/net/ipv6/conf/{end.netdev}/disable_ipv6", 1)
    for end in link.devices:
        shape_arrivals(end, "netem loss 20% ecn")
    meter = link.meter()
    disk.expect_protected_io(length=MIB)
    assert meter.at(link.initiator)["sent_cnps"] >= meter.at(link.target)["rcvd_cnps"] >= 1
    for end in link.devices:
        qdisc = disk.guest.run(f"tc -statistics qdisc show dev ifb-{end}")
        assert "dropped 0," in qdisc
    link.expect_no_errors(meter)
