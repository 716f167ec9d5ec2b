# SPDX-License-Identifier: GPL-2.0
"""Received IPv4 packets skip the route lookup, but not what it would decide."""

import time
from typing import NamedTuple

import pytest

from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.link import INITIATOR_ADDRESS, TARGET_ADDRESS, Link, veth, with_peer
from ..lib.trace import Trace

COUNT = 20
# Its route is remembered in the same slot as INITIATOR_ADDRESS's.
STRANGER = "198.51.100.7"
MARKER = "192.0.2.9"


class Flow(NamedTuple):
    source: str = INITIATOR_ADDRESS
    tos: int = 0
    port: int = 50000


PLAIN = Flow()


@pytest.fixture
def link(rsig: Guest) -> Link:
    link = with_peer(rsig)
    rsig.run(f"ip address add {MARKER}/32 dev {link.target.netdev}")
    rsig.run(f"ip -netns peer address add {STRANGER}/32 dev net-peer")
    rsig.set("/proc/sys/net/ipv4/conf/all/rp_filter", 0)
    filter_reverse_path(link, False)
    return link


def filter_reverse_path(link: Link, is_on: bool) -> None:
    link.target.guest.write(f"/proc/sys/net/ipv4/conf/{link.target.netdev}/rp_filter", int(is_on))


def arrivals(link: Link, *flows: Flow) -> int:
    """Sends packets with a wrong ICRC from one CPU, and returns how many have reached the device.

    The flows take turns, so that each meets the route that is remembered for another. A last
    packet, for a closed port at another address, shows that they have all been handled.
    """
    guest, meter = link.target.guest, link.meter().at(link.target)
    program = f"""import os, socket
os.sched_setaffinity(0, [0])
senders = []
for source, tos, port in {[*map(tuple, flows)]}:
    senders.append(socket.socket(type=socket.SOCK_DGRAM))
    senders[-1].setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos)
    senders[-1].bind((source, port))
for sender in senders * {COUNT}:
    sender.sendto(bytes(64), ("{TARGET_ADDRESS}", 4791))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("{MARKER}", 9))"""
    before = link.target.udp_count("NoPorts")
    guest.run(link.initiator.in_netns("python3 -S -c"), program)
    eventually(lambda: link.target.udp_count("NoPorts") > before)
    return meter["icrc_errors"]


def lookups(trace: Trace, link: Link) -> int:
    trace.take()
    assert arrivals(link, PLAIN) == COUNT
    wanted = f"{INITIATOR_ADDRESS}/0 -> {TARGET_ADDRESS}/0"
    return sum(wanted in event["text"] for event in trace.take()["fib_table_lookup"])


def test_lookups_are_skipped_unless_early_demux_is_off(guest, link):
    trace = Trace(guest, "fib/fib_table_lookup")
    assert lookups(trace, link) <= 2
    guest.set("/proc/sys/net/ipv4/udp_early_demux", 0)
    assert lookups(trace, link) >= COUNT


def test_a_route_is_remembered_for_a_second_at_most(guest, link):
    trace = Trace(guest, "fib/fib_table_lookup")
    lookups(trace, link)
    time.sleep(1)
    assert lookups(trace, link) >= 1


def test_a_new_reverse_path_filter_applies_at_once(link):
    assert arrivals(link, Flow(STRANGER)) == COUNT
    filter_reverse_path(link, True)
    assert arrivals(link, Flow(STRANGER), PLAIN) == COUNT


def test_only_packets_from_ipsec_escape_the_reverse_path_filter(guest, link):
    protected = Flow(STRANGER, port=7)
    tunnel = f"src {INITIATOR_ADDRESS} dst {TARGET_ADDRESS} proto esp spi 0x100 mode tunnel"
    state = f"xfrm state add {tunnel} enc cipher_null '' auth digest_null ''"
    policy = f"xfrm policy add src {STRANGER} proto udp sport {protected.port}"
    guest.defer(guest.batch, "ip", "xfrm policy flush", "xfrm state flush")
    guest.batch("ip", state, f"{policy} dir in tmpl {tunnel}")
    guest.batch("ip -netns peer", state, f"{policy} dir out tmpl {tunnel}")
    filter_reverse_path(link, True)
    assert arrivals(link, protected) == COUNT
    assert arrivals(link, protected, Flow(STRANGER)) == COUNT


def test_a_removed_address_gets_nothing(guest, link):
    guest.run(f"ip route add {INITIATOR_ADDRESS} dev {link.target.netdev} src {MARKER}")
    assert arrivals(link, PLAIN) == COUNT
    guest.run(f"ip address delete {TARGET_ADDRESS}/24 dev {link.target.netdev}")
    assert arrivals(link, PLAIN) == 0


@pytest.mark.parametrize(
    ("selector", "others"),
    [
        (f"from {STRANGER}", Flow(STRANGER)),
        ("tos 0x10", Flow(tos=0x10, port=9)),
        ("ipproto udp sport 7", Flow(port=7)),
        ("fwmark 5", Flow(port=8)),
    ],
    ids=["source", "tos", "port", "mark"],
)
def test_rules_tell_packets_apart(guest, link, selector, others):
    link.target.tc("qdisc add", "ingress")
    link.target.tc("filter add", "ingress u32 match ip sport 8 0xffff action skbedit mark 5")
    assert arrivals(link, PLAIN, others) == 2 * COUNT
    rules = (f"rule add pref 20 {selector} blackhole", "rule add pref 100 lookup local")
    guest.batch("ip", *rules, "rule delete pref 0")
    removals = ("rule delete pref 20", "rule delete pref 100")
    guest.defer(guest.batch, "ip", "rule add pref 0 lookup local", *removals)
    assert arrivals(link, others) == 0
    assert arrivals(link, PLAIN, others) == COUNT


def test_two_devices_share_one_set_of_hooks(rsig):
    probes = {name: f"nf_{name}_net_hooks" for name in ("register", "unregister")}
    trace = Trace(rsig, kprobes=probes)
    link = veth(rsig)
    assert len(trace.take()["register"]) == 1
    for device, calls in zip(link.devices, (0, 1), strict=True):
        rsig.run("rdma link delete", device.name)
        assert len(trace.take()["unregister"]) == calls
