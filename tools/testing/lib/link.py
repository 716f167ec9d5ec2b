# SPDX-License-Identifier: GPL-2.0
"""Two ends that can reach each other, and the ways to wire them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ..harness.guest import Guest
from ..harness.waiting import eventually
from .device import Device, Meter, rising

TARGET_ADDRESS, INITIATOR_ADDRESS = "192.0.2.1", "192.0.2.2"
TAP = "net-tap"

_MACS = "02:00:00:00:00:01", "02:00:00:00:00:02"
_SIGNATURE_ERRORS = ("sig_guard_errors", "sig_reftag_errors", "sig_apptag_errors")


@dataclass(frozen=True)
class Link:
    target: Device
    initiator: Device
    # The target's.
    address: str = TARGET_ADDRESS
    # The VLAN, if any, above each end's netdev.
    vlans: tuple[str, str] = ("", "")

    @property
    def is_loopback(self) -> bool:
        """Such packets skip the IP stack, and have no ICRC."""
        return self.target is self.initiator

    @property
    def devices(self) -> list[Device]:
        return [*dict.fromkeys((self.target, self.initiator))]

    @property
    def rsig_devices(self) -> list[Device]:
        return [device for device in self.devices if device.provider == "rsig"]

    def sender(self, is_write: bool) -> Device:
        """The end at which the blocks of a write or a read start."""
        return self.initiator if is_write else self.target

    def end(self, side: str, is_write: bool) -> Device:
        """The end that is the injector's side, "send" or "receive"."""
        return self.sender(is_write == (side == "send"))

    def meter(self) -> Meter:
        return Meter(*self.rsig_devices)

    def rising(self, **amounts: int) -> AbstractContextManager[None]:
        return rising(*self.rsig_devices, **amounts)

    def expect_sound_transport(self, meter: Meter) -> None:
        meter.expect(qp_errors=0, **({} if self.is_loopback else {"icrc_errors": 0}))

    def expect_no_errors(self, meter: Meter) -> None:
        meter.expect(**dict.fromkeys(_SIGNATURE_ERRORS, 0), injected_errors=0)
        self.expect_sound_transport(meter)

    def add_devices(self) -> "Link":
        for device in self.devices:
            device.add()
        for device in self.devices:
            device.await_ready()
        return self


def loopback(guest: Guest, provider: str = "rsig", name: str = "rsig0") -> Link:
    """One device, which talks only to itself."""
    device = Device(guest, name, provider=provider)
    guest.load("dummy", "numdummies=0")
    guest.batch(
        "ip",
        f"link add {device.netdev} up mtu 9000 type dummy",
        f"address add {TARGET_ADDRESS}/24 dev {device.netdev}",
    )
    return Link(device, device).add_devices()


def _add_routing_rules(guest: Guest) -> None:
    accept_local = "/proc/sys/net/ipv4/conf/all/accept_local"
    if guest.read(accept_local) == "1":
        return
    guest.set(accept_local, 1)
    guest.batch(
        "ip",
        "rule add pref 100 lookup local",
        "rule delete pref 0",
        f"rule add pref 20 iif lo to {TARGET_ADDRESS} lookup 20",
        f"rule add pref 21 iif lo to {INITIATOR_ADDRESS} lookup 21",
    )
    removals = (f"rule delete pref {pref}" for pref in (20, 21, 100))
    guest.defer(guest.batch, "ip", "rule add pref 0 lookup local", *removals)


def join(guest: Guest, target_netdev: str, initiator_netdev: str, *set_up: str) -> None:
    """Runs commands of ip(8) that make two joined netdevs, and gives those addresses and routes.

    The storage ULPs work only in the first namespace, so routing rules keep the two ends apart.
    """
    _add_routing_rules(guest)
    guest.batch(
        "ip",
        *set_up,
        f"address add {TARGET_ADDRESS}/24 dev {target_netdev}",
        f"address add {INITIATOR_ADDRESS}/24 dev {initiator_netdev}",
        f"route add {TARGET_ADDRESS} dev {initiator_netdev} src {INITIATOR_ADDRESS} table 20",
        f"route add {INITIATOR_ADDRESS} dev {target_netdev} src {TARGET_ADDRESS} table 21",
    )


def ends_in(guest: Guest, provider: str = "rsig") -> tuple[Device, Device]:
    near, far = (Device(guest, f"{provider}{end}", provider=provider) for end in (0, 1))
    return near, far


def veth_commands(
    guest: Guest, ends: Sequence[Device], options: str = "", mtu: int = 9000
) -> list[str]:
    guest.load("veth")
    near, far = (
        f"{end.netdev} mtu {mtu} address {mac} {options}"
        for end, mac in zip(ends, _MACS, strict=True)
    )
    return [
        f"link add {near} type veth peer name {far}",
        *(f"link set {end.netdev} up" for end in ends),
    ]


def veth(guest: Guest, options: str = "", mtu: int = 9000, provider: str = "rsig") -> Link:
    """Two devices of one guest, whose packets really cross the IP stack and a veth."""
    target, initiator = ends = ends_in(guest, provider)
    join(
        guest,
        target.netdev,
        initiator.netdev,
        *veth_commands(guest, ends, options, mtu),
        # A veth answers ARP before the RDMA core listens, which then sits out its whole timeout.
        f"neighbour add {INITIATOR_ADDRESS} lladdr {_MACS[1]} dev {target.netdev}",
        f"neighbour add {TARGET_ADDRESS} lladdr {_MACS[0]} dev {initiator.netdev}",
    )
    return Link(*ends).add_devices()


def shape_arrivals(device: Device, qdisc: str) -> None:
    """Puts a queue before a device, on "ifb-DEVICE". Like a switch, it drops in silence."""
    guest, ifb = device.guest, f"ifb-{device}"
    guest.load("ifb", "numifbs=0")
    guest.run(f"ip link add {ifb} up txqueuelen 1000 type ifb")
    guest.run(f"tc qdisc add dev {ifb} root {qdisc}")
    device.tc("qdisc add", "ingress")
    device.tc("filter add", f"ingress matchall action mirred egress redirect dev {ifb}")
    guest.defer(device.tc, "qdisc delete", "ingress")


def with_peer(
    guest: Guest, provider: str = "rsig", target_provider: str = "rsig", mtu: int = 9000
) -> Link:
    """A veth to an initiator "peer0" in a namespace of its own, so the providers may differ."""
    target = Device(guest, f"{target_provider}0", provider=target_provider)
    peer = Device(guest, "peer0", "net-peer", provider, "peer")
    guest.load("veth")
    guest.batch(
        "ip",
        "netns add peer",
        f"link add {target.netdev} up mtu {mtu} type veth peer name net-peer mtu {mtu} netns peer",
        f"address add {TARGET_ADDRESS}/24 dev {target.netdev}",
    )
    guest.batch(
        "ip -netns peer", f"address add {INITIATOR_ADDRESS}/24 dev net-peer", "link set net-peer up"
    )
    link = Link(target, peer).add_devices()
    eventually(lambda: guest.attempt("ping -c 1 -q", INITIATOR_ADDRESS).status == 0)
    return link


def with_tap(guest: Guest) -> Device:
    """A device on a veth, into whose other end the conformance module forges packets.

    modules/conformance/forged/packet.h names the addresses.
    """
    device, mac = Device(guest, "rsig0"), _MACS[1]
    netdev = device.netdev
    guest.load("veth")
    guest.load("ib_cm")
    guest.batch(
        "ip",
        f"link add {netdev} up mtu 9000 type veth peer name {TAP} mtu 9000 address {mac}",
        f"link set {TAP} up",
        f"address add 192.0.2.1/24 dev {netdev}",
        *(f"neighbour add 192.0.2.{host} lladdr {mac} dev {netdev}" for host in (2, 3)),
    )
    # The tap is to see what a wire would carry.
    guest.run(f"ethtool --offload {netdev} tx-udp-segmentation off")
    # Packets for a peer that does not answer ARP stay queued.
    guest.write(f"/proc/sys/net/ipv4/neigh/{netdev}/retrans_time_ms", 3600000)
    guest.write(f"/proc/sys/net/ipv4/neigh/{netdev}/unres_qlen_bytes", 16 << 20)
    device.add()
    device.await_ready()
    guest.run("ip address add 192.0.2.4/24 dev", netdev)
    return device


def bare_cable(
    pair: Sequence[Guest], mtu: int = 9000, providers: Sequence[str] = ("rsig", "rsig")
) -> Link:
    """Two guests' eth0, without addresses. The first is the target."""
    ends = []
    for guest, provider in zip(pair, providers, strict=True):
        guest.run("ip link set eth0 mtu", mtu)
        guest.defer(guest.batch, "ip", "address flush eth0 scope global", "link set eth0 mtu 1500")
        ends.append(Device(guest, f"{provider}0", "eth0", provider))
        ends[-1].add()
    return Link(ends[0], ends[1])


def cable(
    pair: Sequence[Guest], mtu: int = 9000, providers: Sequence[str] = ("rsig", "rsig")
) -> Link:
    link = bare_cable(pair, mtu, providers)
    for device, address in zip(link.devices, (TARGET_ADDRESS, INITIATOR_ADDRESS), strict=True):
        device.guest.run(f"ip address add {address}/24 dev eth0")
        device.await_ready()
    return link


WIRINGS: dict[str, Callable[[Guest], Link]] = {"veth": veth, "loopback": loopback}
