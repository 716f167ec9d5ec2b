# SPDX-License-Identifier: GPL-2.0
"""rsig-ping, without privileges: its report, each cause that it names, and bad clients."""

import re
import signal
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pytest

from ..harness.commands import Result
from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib.device import Device
from ..lib.fixtures import each_engine
from ..lib.installed import Background, attempt, await_listener, build, install
from ..lib.link import INITIATOR_ADDRESS, TARGET_ADDRESS, Link, with_peer

PORT, MAX_CLIENTS = 14791, 6
NO_PATH, USAGE, NO_SIGNATURES, BAD_PROTECTION = 1, 2, 3, 4
# Four transfers of eight blocks.
PROOF_BLOCKS = 32
REPORT = r"""connected: 192.0.2.2 \(rsig1\) to 192.0.2.1 \(rsig0\)
round trip: [\d.]+ ms \([\d.]+ to [\d.]+\)
MTU: 4096 bytes
corruption to the server: caught in data, application tag and reference tag
corruption from the server: caught in data, application tag and reference tag
rate to the server: [\d.]+ MB/s \((\d+) blocks\)
rate from the server: [\d.]+ MB/s \((\d+) blocks\)
ok: protected blocks move both ways
"""


def serve(device: Device, options: str = "", wrapper: str = "") -> Background:
    server = Background(device, f"{wrapper} rsig-ping -s {options}")
    server.await_text("listening on port")
    return server


def ping(device: Device, options: str = TARGET_ADDRESS) -> Result:
    return attempt(device, f"rsig-ping -t 0 {options}")


def expect_success(result: Result) -> str:
    assert (result.status, result.errors) == (0, "")
    return result.output


def expect_cause(result: Result, cause: str, status: int = NO_PATH) -> None:
    assert cause in result.errors
    assert len(result.errors.splitlines()) == 1
    assert result.status == status
    assert "ok:" not in result.output


@contextmanager
def dropping(device: Device, match: str) -> Iterator[None]:
    device.tc("qdisc add", "ingress")
    device.tc("filter add", f"ingress protocol ip u32 match {match} action drop")
    yield
    device.tc("qdisc delete", "ingress")


@contextmanager
def with_mtu_1500(device: Device) -> Iterator[None]:
    device.guest.run(f"ip link set {device.netdev} mtu 1500")
    yield
    device.guest.run(f"ip link set {device.netdev} mtu 9000")


@each_engine
def test_reports_a_sound_path(link):
    server, meter = serve(link.target), link.meter()
    report = re.fullmatch(REPORT, expect_success(ping(link.initiator, f"-t 0.2 {link.address}")))
    assert report
    inbound, outbound = map(int, report.groups())
    ends = (link.target, inbound, outbound), (link.initiator, outbound, inbound)
    for device, received, sent in ends:
        meter.at(device).expect(
            sig_blocks_checked=PROOF_BLOCKS + received,
            sig_blocks_generated=sent,
            sig_guard_errors=1,
            sig_apptag_errors=1,
            sig_reftag_errors=1,
        )
    meter.expect(injected_errors=0, sig_misuses=0, qp_errors=0, icrc_errors=0)
    assert server.text.splitlines()[1:] == [f"{INITIATOR_ADDRESS} (rsig1) has connected"]


def with_ipv6_peer(guest: Guest) -> tuple[Link, str]:
    link, address = with_peer(guest), "2001:db8::1"
    for device, own in (link.target, address), (link.initiator, "2001:db8::2"):
        guest.run(device.in_netns(f"ip address add {own}/64 dev {device.netdev} nodad"))
        eventually(partial(device.has_gid, "2001:0db8"))
    return link, address


def test_takes_ipv6_and_names(rsig):
    link, address = with_ipv6_peer(rsig)
    rsig.write("hosts", f"{address} target\n{TARGET_ADDRESS} target")
    rsig.run("mount --bind hosts /etc/hosts")
    rsig.defer(rsig.run, "umount /etc/hosts")

    serve(link.target)
    assert f"to {address} (rsig0)" in expect_success(ping(link.initiator, "-6 target"))
    serve(link.target, "-4 -p 1234")
    result = ping(link.initiator, "-p 1234 target")
    assert result.status == 0
    assert f"to {TARGET_ADDRESS} (rsig0)" in result.output


def test_route_does_not_outlast_its_namespace(rsig):
    """The client's netdev leaves while its QP has an IPv6 route, which points in there."""
    link, address = with_ipv6_peer(rsig)
    serve(link.target)
    client = Background(link.initiator, f"rsig-ping -t 60 {address}")
    client.await_text("corruption from the server")
    rsig.run("ip -netns peer link add witness type veth peer name witness netns 1")
    rsig.run(f"ip -netns peer link set {link.initiator.netdev} netns 1")
    rsig.run("ip netns delete peer")
    assert client.wait().status == NO_PATH
    eventually(link.initiator.is_gone)
    eventually(lambda: not rsig.exists("/sys/class/net/witness"))
    # Namespaces are torn down one after another, so this one waits for the end of that.
    rsig.batch("ip", "netns add next", "link add type veth peer netns next", "netns delete next")
    eventually(lambda: not rsig.find("/sys/class/net/veth*"))


def bad_usage(link: Link) -> None:
    for options in "", "-s -t 1", "-p 65536 host", "-t nan host", "-w 0 host":
        assert attempt(link.initiator, f"rsig-ping {options}").status == USAGE


def unknown_name(link: Link) -> None:
    expect_cause(ping(link.initiator, "-4 ::1"), "cannot look up ::1")


def no_route(link: Link) -> None:
    expect_cause(ping(link.initiator, "198.51.100.1"), "no route to 198.51.100.1")


def host_down(link: Link) -> None:
    expect_cause(ping(link.initiator, "-w 0.3 192.0.2.99"), "192.0.2.99 is down")


def unusable_address(link: Link) -> None:
    expect_cause(ping(link.initiator, "127.0.0.1"), "127.0.0.1 is on lo")
    expect_cause(attempt(link.target, "rsig-ping -s 192.0.2.99"), "no address of this host")


def no_server(link: Link) -> None:
    expect_cause(ping(link.initiator, f"-p 1234 {link.address}"), "no server listens on port 1234")


def port_in_use(link: Link) -> None:
    expect_cause(attempt(link.target, "rsig-ping -s"), "Address already in use")


def firewall(link: Link) -> None:
    with dropping(link.target, "ip dport 4791 0xffff"):
        result = ping(link.initiator, f"-w 0.5 {link.address}")
    expect_cause(result, "a firewall drops UDP port 4791")


def mtu_mismatch(link: Link) -> None:
    with with_mtu_1500(link.target):
        expect_cause(ping(link.initiator), "the RDMA MTU is 4096 here, but 1024 on 192.0.2.1")
    with with_mtu_1500(link.initiator):
        output = expect_success(ping(link.initiator))
    assert "MTU: 1024 bytes\nwarning: the server's MTU is 4096" in output


def large_packets_lost(link: Link) -> None:
    for device, way in (link.target, "to"), (link.initiator, "from"):
        # The total length in the IP header.
        with dropping(device, "u16 0x1000 0xf000 at 2"):
            result = ping(link.initiator)
        expect_cause(result, f"packets of 4096 bytes {way} the server are lost")


def memlock(link: Link) -> None:
    result = attempt(link.initiator, "prlimit --memlock=65536 rsig-ping", link.address)
    expect_cause(result, "the memlock limit (ulimit -l) is 64 KiB")
    enough = f"prlimit --memlock={int(result.errors.split()[-1]) * 1024}"
    expect_success(attempt(link.initiator, f"{enough} rsig-ping -t 0", link.address))

    server = serve(link.target, "-p 1235", "prlimit --memlock=0")
    expect_cause(ping(link.initiator, f"-p 1235 {link.address}"), "(ulimit -l) of the server")
    assert "the memlock limit (ulimit -l) is 0 KiB" in server.text


def no_permission(link: Link) -> None:
    guest = link.initiator.guest
    for pattern, cause in ("uverbs*", "open rsig1 in"), ("rdma_cm", "open /dev/infiniband/rdma_cm"):
        nodes = guest.find(f"/dev/infiniband/{pattern}")
        guest.run("chmod 600", *nodes)
        result = ping(link.initiator)
        guest.run("chmod 666", *nodes)
        expect_cause(result, cause)


def other_program(link: Link) -> None:
    Background(link.target, "rping -s -p 1236 -a", link.address)
    await_listener(link.target.guest, 1236)
    expect_cause(ping(link.initiator, f"-p 1236 {link.address}"), "is not rsig-ping")


def other_address(link: Link) -> None:
    link.target.guest.run("ip address add 192.0.2.3/24 dev", link.target.netdev)
    eventually(lambda: link.target.has_gid("c000:0203"))
    serve(link.target, "-p 1237 192.0.2.3")
    expect_cause(ping(link.initiator, f"-p 1237 {link.address}"), "or not on that address")


def damage(link: Link) -> None:
    for device, way in (link.target, "to"), (link.initiator, "from"):
        with device.corrupting("data", "receive", 3):
            result = ping(link.initiator)
        expect_cause(result, f"{way} the server: block 3 has a bad guard", BAD_PROTECTION)


def missed_corruption(link: Link) -> None:
    """The injector mends the wrong tag, which is in the 22nd block to arrive."""
    with link.target.injecting("apptag receive rate=22 times=1"):
        result = ping(link.initiator)
    expect_cause(result, "application tag on the way to the server was NOT caught", BAD_PROTECTION)


def test_names_the_cause(link, subcases):
    serve(link.target)
    for step in (
        *(bad_usage, unknown_name, no_route, host_down, unusable_address, no_server, port_in_use),
        *(firewall, mtu_mismatch, large_packets_lost, memlock, no_permission),
        *(other_program, other_address, damage, missed_corruption),
    ):
        subcases.run(step.__name__, step, link)


def test_names_a_missing_link(link):
    server = serve(link.target, link.address)
    link.target.delete()
    assert "the RDMA link has been removed" in server.wait().errors
    expect_cause(ping(link.initiator, f"-w 0.5 {link.address}"), "192.0.2.1 has no RDMA link")
    expect_cause(attempt(link.target, "rsig-ping -s", link.address), "net-rsig0 has no RDMA link")
    link.initiator.delete()
    expect_cause(ping(link.initiator), "rdma link add NAME type rsig netdev net-rsig1")
    expect_cause(attempt(link.target, "rsig-ping -s"), "this host has no RDMA link")


def test_names_the_end_without_signatures(rsig):
    link = with_peer(rsig, "rxe")
    for server, client, address, end in (
        (link.target, link.initiator, TARGET_ADDRESS, "this host's"),
        (link.initiator, link.target, INITIATOR_ADDRESS, "the server's"),
    ):
        serve(server)
        result = ping(client, address)
        expect_cause(result, f"{end} peer0 is not an rsig device", NO_SIGNATURES)
        assert "MTU: 4096 bytes" in result.output

    rsig.run("mount -t tmpfs none /etc/libibverbs.d")
    rsig.defer(rsig.run, "umount /etc/libibverbs.d")
    assert "libibverbs does not see peer0: no plug-in" in ping(link.initiator).errors


@pytest.fixture(scope="session")
def raw_client(request: pytest.FixtureRequest) -> dict[str, bytes]:
    return build(request, "tools/testing/programs/raw-client", "raw-client")


def hello(version: int = 1, timeout_ms: int = 60000) -> str:
    return struct.pack(">8sB3xII4x32s", b"rsigping", version, 4096, timeout_ms, b"a\x1b" * 16).hex()


def request(operation: int = 1, content: int = 0, slot: int = 0) -> str:
    """Its key is 0, which the client does not have."""
    return struct.pack(">BBB17x", operation, content, slot).hex()


def test_server_survives_bad_clients(guest, link, raw_client):
    install(guest, raw_client)
    server, idle = serve(link.target), link.target.resources()
    command = f"./raw-client {link.address} {PORT}"

    for complaint, *arguments in (
        ("it is not rsig-ping", ""),
        ("another version", hello(version=2)),
        ("stopped answering", hello(timeout_ms=0)),
        ("protocol", hello(), request()[:8]),
        ("protocol", hello(), request(operation=3)),
        ("protocol", hello(), request(content=5)),
        ("protocol", hello(), request(slot=4)),
        ("has failed", hello(), request() * 2),
        ("has failed", hello(), request()),
    ):
        before = len(server.text)
        attempt(link.initiator, command, *arguments)
        assert complaint in server.text[before:]
    assert "\x1b" not in server.text

    def await_idle() -> None:
        eventually(lambda: len(guest.find(f"/proc/{server.pid}/task/*")) == 1)

    await_idle()
    before = server.text.count("has connected")
    silent = [Background(link.initiator, command, hello()) for _ in range(MAX_CLIENTS)]
    server.await_text("has connected", before + MAX_CLIENTS)
    expect_cause(ping(link.initiator), "busy with other clients")
    for client in silent:
        client.signal(signal.SIGKILL)
    await_idle()

    client = Background(link.initiator, "rsig-ping -t 60", link.address)
    client.await_text("corruption from the server")
    client.signal(signal.SIGKILL)
    await_idle()
    expect_success(ping(link.initiator))
    await_idle()
    # librdmacm keeps a PD for each device that it has used.
    assert re.sub(r"(pd|ctx) \d+", "", link.target.resources()) == re.sub(r"(pd|ctx) \d+", "", idle)

    client = Background(link.initiator, "rsig-ping -t 60", link.address)
    client.await_text("corruption from the server")
    server.signal(signal.SIGKILL)
    result = client.wait()
    assert result.status == NO_PATH
    assert "192.0.2.1 has closed the connection" in result.errors
