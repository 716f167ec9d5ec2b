# SPDX-License-Identifier: GPL-2.0
"""Protected I/O between two guests, on a network that changes and on one that is bad."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

from ..harness.guest import in_background
from ..harness.waiting import eventually
from ..lib.bad_network import survive_bad_network
from ..lib.capture import Capture
from ..lib.disk import CONTROLLERS, IO_OFFSET, connect
from ..lib.fixtures import each_transport
from ..lib.link import Link, bare_cable

LENGTH = 32768
# What IP, UDP and RoCE may add to a payload, as the RDMA core reckons it.
HEADERS = 96


def set_path_mtu(link: Link, mtu: int) -> None:
    for device in link.devices:
        device.guest.run("ip link set vlan9 mtu", mtu + HEADERS)


class Connection:
    """NVMe-oF on a VLAN."""

    def __init__(self, cable: Link, address: str, source: str) -> None:
        self.link = link = Link(cable.target, cable.initiator, address, ("vlan9", "vlan9"))
        self.target, self.initiator = link.target.guest, link.initiator.guest
        self.disk, self._data = connect(link, "nvme", source=source), b""
        self.expect_source(source)
        (self._controller,) = self.initiator.find(CONTROLLERS)
        self.initiator.write(f"{self._controller}/reconnect_delay", 1)

    def expect_source(self, address: str) -> None:
        assert any(f"src-addr {address}:" in line for line in self.link.initiator.connections())

    def write(self) -> None:
        self._data = self.disk.write_random(IO_OFFSET, LENGTH)

    def read_back(self) -> None:
        self.disk.expect_data(IO_OFFSET, self._data)

    def exchange(self, path_mtu: int) -> None:
        """One write and one read, whose data each guest gets through the VLAN."""

        def received() -> list[int]:
            path = "/sys/class/net/vlan9/statistics/rx_bytes"
            return [int(guest.read(path)) for guest in (self.target, self.initiator)]

        before, meter = received(), self.link.meter()
        self._data = self.disk.expect_protected_io(IO_OFFSET, LENGTH)
        for start, end in zip(before, received(), strict=True):
            assert end - start >= LENGTH
        for device in self.link.devices:
            assert meter.at(device)["rcvd_pkts"] >= LENGTH // path_mtu

    @contextmanager
    def once_stalled(self, io: Callable[[], None], counter: str) -> Iterator[None]:
        """The body mends the network once the I/O has raised this counter of the initiator's."""
        meter = self.link.meter().at(self.link.initiator)
        waiting = in_background(io)
        eventually(lambda: meter[counter] > 0)
        yield
        waiting.result()

    def reconnect_with_path_mtu(self, mtu: int) -> None:
        """A new connection takes the largest path MTU that fits. No packet may be fragmented."""
        set_path_mtu(self.link, mtu)
        self.initiator.write(f"{self._controller}/reset_controller", 1)
        self.exchange(mtu)

    def survive_a_dip_of_the_mtu(self) -> None:
        """Packets that no longer fit count as lost, and go out once they fit again."""
        self.initiator.run("ip link set vlan9 mtu 1500")
        with self.once_stalled(self.write, "send_errors"):
            self.initiator.run("ip link set vlan9 mtu 9000")
        self.read_back()

    def survive_a_lower_mtu(self, mtu: int, io: Callable[[], None]) -> None:
        """A QP cannot change its path MTU.

        So the target's, which moves the data, must run out of retries, and the ULP reconnects
        and repeats the I/O.
        """
        set_path_mtu(self.link, mtu)
        log = self.target.log.watch()
        io()
        assert log.lines("nvmet_rdma: .*retry counter exceeded")
        self.read_back()
        self.exchange(mtu)

    def survive_an_absence(self, going: str, coming: str) -> None:
        """An I/O that starts while the target's link or address is gone waits for it."""
        self.target.run(going)
        with self.once_stalled(self.read_back, "ack_timeouts"):
            self.target.run(coming)

    def survive_a_new_address(self) -> None:
        """The connection from the old address fails, and the ULP makes one from the new."""
        log = self.initiator.log.watch()
        self.initiator.batch(
            "ip", "address delete 192.0.2.2/24 dev vlan9", "address add 192.0.2.3/24 dev vlan9"
        )
        self.write()
        assert log.lines("nvme.*retry counter exceeded")
        self.expect_source("192.0.2.3")
        self.read_back()


def each_connection_fills_its_path_mtu(capture: Capture) -> None:
    """The middle packets of WRITEs and READ responses are full, and have only the base header."""
    middles = "-Yinfiniband.bth.opcode in {0x07, 0x0e}"
    packets = capture.fields("vlan.id ip.version udp.length", middles)
    # UDP, the base transport header and the ICRC.
    headers = 8 + 12 + 4
    seen = [f"{vlan}/IPv{ip}/{int(size) - headers}" for (vlan, ip, size), _ in groupby(packets)]
    assert seen == ["9/IPv6/4096", "9/IPv4/256", "9/IPv4/2048", "9/IPv4/1024", "9/IPv4/512"]


def test_changes_cost_no_data(pair, host, subcases):
    cable, capture = bare_cable(pair), Capture(host)
    for guest in pair:
        guest.run("ip link add vlan9 up link eth0 type vlan id 9")

    with capture.recording(pair[1]):
        ipv6 = Connection(cable, "2001:db8::1", "2001:db8::2")
        ipv6.exchange(4096)
        ipv6.survive_a_dip_of_the_mtu()
        ipv6.disk.disconnect()

        set_path_mtu(cable, 256)
        ipv4 = Connection(cable, "192.0.2.1", "192.0.2.2")
        ipv4.exchange(256)
        ipv4.reconnect_with_path_mtu(2048)
        ipv4.survive_a_lower_mtu(1024, ipv4.write)
        ipv4.survive_a_lower_mtu(512, ipv4.read_back)
        ipv4.survive_an_absence("ip link set eth0 down", "ip link set eth0 up")
        address = "192.0.2.1/24 dev vlan9"
        ipv4.survive_an_absence(f"ip address delete {address}", f"ip address add {address}")
        ipv4.survive_a_new_address()
        ipv4.exchange(512)
        ipv4.disk.disconnect()

    subcases.run("each connection fills its path MTU", each_connection_fills_its_path_mtu, capture)
    subcases.run("scapy accepts VLANs and IPv6", capture.expect_scapy_to_agree)
    subcases.run("tshark accepts VLANs and IPv6", capture.expect_tshark_to_accept, "nvme")


@each_transport
def test_loss_costs_no_data_and_hides_no_error(pair, transport):
    survive_bad_network(pair, transport, mebibytes=1, errors=2)
