# SPDX-License-Identifier: GPL-2.0
"""Received IPv4 packets skip the route lookup, but not what it would decide."""

import pytest

from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.link import INITIATOR_ADDRESS, TARGET_ADDRESS, Link, veth, with_peer
from ..lib.trace import Trace

COUNT = 20
STRANGER = "198.51.100.7"
MARKER = "192.0.2.9"


@pytest.fixture
def link(rsig: Guest) -> Link:
    link = with_peer(rsig)
    rsig.run(f"ip address add {MARKER}/32 dev {link.target.netdev}")
    rsig.run(f"ip -netns peer address add {STRANGER}/32 dev net-peer")
    return link


def arrivals(link: Link, source: str = INITIATOR_ADDRESS, tos: int = 0, port: int = 50000) -> int:
    """Sends packets with a wrong ICRC from one CPU, and returns how many have reached the device.

    A last one, for a closed port at another address, shows that they have all been handled.
    """
    guest, meter = link.target.guest, link.meter().at(link.target)
    program = f"""import os, socket
os.sched_setaffinity(0, [0])
sender = socket.socket(type=socket.SOCK_DGRAM)
sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, {tos})
sender.bind(("{source}", {port}))
for _ in range({COUNT}):
    sender.sendto(bytes(64), ("{TARGET_ADDRESS}", 4791))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("{MARKER}", 9))"""
    before = link.target.udp_count("NoPorts")
    guest.run(link.initiator.in_netns("python3 -S -c"), program)
    eventually(lambda: link.target.udp_count("NoPorts") > before)
    return meter["icrc_errors"]


def lookups(trace: Trace, link: Link) -> int:
    trace.take()
    assert arrivals(link) == COUNT
    wanted = f"{INITIATOR_ADDRESS}/0 -> {TARGET_ADDRESS}/0"
    return sum(wanted in event["text"] for event in trace.take()["fib_table_lookup"])


def test_lookups_are_skipped_unless_early_demux_is_off(guest, link):
    trace = Trace(guest, "fib/fib_table_lookup")
    assert lookups(trace, link) <= 2
    guest.set("/proc/sys/net/ipv4/udp_early_demux", 0)
    assert lookups(trace, link) >= COUNT


def test_a_new_reverse_path_filter_applies_at_once(guest, link):
    guest.set("/proc/sys/net/ipv4/conf/all/rp_filter", 0)
    rp_filter = f"/proc/sys/net/ipv4/conf/{link.target.netdev}/rp_filter"
    guest.write(rp_filter, 0)
    assert arrivals(link, STRANGER) == COUNT
    guest.write(rp_filter, 1)
    assert arrivals(link, STRANGER) == 0
    assert arrivals(link) == COUNT
    assert arrivals(link, STRANGER) == 0


def test_a_removed_address_gets_nothing(guest, link):
    guest.run(f"ip route add {INITIATOR_ADDRESS} dev {link.target.netdev} src {MARKER}")
    assert arrivals(link) == COUNT
    guest.run(f"ip address delete {TARGET_ADDRESS}/24 dev {link.target.netdev}")
    assert arrivals(link) == 0


@pytest.mark.parametrize(
    ("selector", "send_others"),
    [
        (f"from {STRANGER}", lambda link: arrivals(link, STRANGER)),
        ("tos 0x10", lambda link: arrivals(link, tos=0x10)),
        ("ipproto udp sport 7", lambda link: arrivals(link, port=7)),
    ],
    ids=["source", "tos", "port"],
)
def test_rules_tell_packets_apart(guest, link, selector, send_others):
    guest.set("/proc/sys/net/ipv4/conf/all/rp_filter", 0)
    guest.write(f"/proc/sys/net/ipv4/conf/{link.target.netdev}/rp_filter", 0)
    assert send_others(link) == COUNT
    rules = (f"rule add pref 20 {selector} blackhole", "rule add pref 100 lookup local")
    guest.batch("ip", *rules, "rule delete pref 0")
    removals = ("rule delete pref 20", "rule delete pref 100")
    guest.defer(guest.batch, "ip", "rule add pref 0 lookup local", *removals)
    assert send_others(link) == 0
    assert arrivals(link) == COUNT
    assert send_others(link) == 0


def test_two_devices_share_one_set_of_hooks(rsig):
    probes = {name: f"nf_{name}_net_hooks" for name in ("register", "unregister")}
    trace = Trace(rsig, kprobes=probes)
    link = veth(rsig)
    assert len(trace.take()["register"]) == 1
    for device, calls in zip(link.devices, (0, 1), strict=True):
        rsig.run("rdma link delete", device.name)
        assert len(trace.take()["unregister"]) == calls
