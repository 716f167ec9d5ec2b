# SPDX-License-Identifier: GPL-2.0
"""The module, and an RDMA device with its counters and its injector."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..agent import counters
from ..harness.guest import Guest
from ..harness.waiting import eventually

ENGINES = ("soft", "mlx5")
PARAMETERS = "/sys/module/rdma_rsig/parameters"
DEBUGFS = "/sys/kernel/debug/rdma_rsig"
DYNAMIC_DEBUG = "/sys/kernel/debug/dynamic_debug/control"


def choose(guest: Guest, parameter: str, value: str) -> None:
    """The engine is for the devices that are added from now on."""
    guest.load("rdma_rsig")
    guest.set(f"{PARAMETERS}/{parameter}", value)


def reload_rsig(guest: Guest, *parameters: str) -> None:
    guest.unload("rdma_rsig")
    guest.load("rdma_rsig", *parameters)
    if parameters:
        guest.defer(guest.unload, "rdma_rsig")


class Device:
    def __init__(
        self, guest: Guest, name: str, netdev: str = "", provider: str = "rsig", netns: str = ""
    ) -> None:
        self.guest, self.name, self.provider, self.netns = guest, name, provider, netns
        self.netdev = netdev or f"net-{name}"
        self.sysfs, self.debugfs = f"/sys/class/infiniband/{name}", f"{DEBUGFS}/{name}"

    def __repr__(self) -> str:
        return self.name

    def in_netns(self, command: str) -> str:
        return f"ip netns exec {self.netns} {command}" if self.netns else command

    def add(self) -> None:
        self.guest.load(f"rdma_{self.provider}")
        add = self.in_netns("rdma link add")
        self.guest.run(add, self.name, "type", self.provider, "netdev", self.netdev)
        if self.provider == "rsig":
            assert self.engine == self.guest.read(f"{PARAMETERS}/engine")

    def delete(self) -> None:
        self.guest.run("rdma link delete", self.name)
        assert self.is_gone()

    def is_gone(self) -> bool:
        return not self.guest.find(self.sysfs, self.debugfs)

    def has_gid(self, part: str) -> bool:
        gids = self.guest.read_each(f"{self.sysfs}/ports/1/gids/[0-7]")
        return any(part in gid for gid in gids.values())

    def await_ready(self) -> None:
        eventually(lambda: self.has_gid("0000:ffff:"))
        eventually(lambda: "ACTIVE" in self.guest.read(f"{self.sysfs}/ports/1/state"))

    @property
    def engine(self) -> str:
        return self.guest.read(f"{self.sysfs}/engine")

    def resources(self) -> str:
        """How many PDs, CQs, QPs and MRs it has."""
        return self.guest.run("rdma resource show", self.name)

    @contextmanager
    def leaking_nothing(self) -> Iterator[None]:
        before = self.resources()
        yield
        assert self.resources() == before

    def connections(self) -> list[str]:
        """A reconnect changes these, since each connection has a new ID and source port."""
        lines = self.guest.run(f"rdma resource show cm_id link {self.name}/1").splitlines()
        return [line for line in lines if "state CONNECT" in line]

    def sent_bytes(self) -> int:
        return int(self.guest.read(f"/sys/class/net/{self.netdev}/statistics/tx_bytes"))

    def udp_count(self, name: str) -> int:
        """Returns a counter of its guest's UDP over IPv4, for which a batch is one datagram."""
        lines = self.guest.read("/proc/net/snmp").splitlines()
        names, values = (line.split() for line in lines if line.startswith("Udp:"))
        return int(values[names.index(name)])

    def tc(self, verb: str, arguments: str = "") -> str:
        """As in tc("qdisc add", "root fq")."""
        program = f"tc -netns {self.netns}" if self.netns else "tc"
        return self.guest.run(f"{program} {verb} dev {self.netdev} {arguments}")

    def qdisc_count(self, name: str, which: str = "root") -> int:
        """Returns its "bytes", "drops" or "qlen"."""
        return int(json.loads(self.tc("-json -statistics qdisc show", which))[0][name])

    def inject(self, rule: str | bytes) -> None:
        self.guest.write(f"{self.debugfs}/corrupt", rule)

    @property
    def rule(self) -> str:
        return self.guest.read(f"{self.debugfs}/corrupt")

    @contextmanager
    def injecting(self, rule: str) -> Iterator[None]:
        self.inject(rule)
        try:
            yield
        except Exception as error:
            error.add_note(f"with the injector of {self.name} set to '{rule}'")
            raise
        self.inject("off")

    @contextmanager
    def corrupting(self, field: str, side: str, block: int) -> Iterator[None]:
        """Flips one bit, in the first transfer that the body makes."""
        rule = f"{field} {side} block={block} times=1"
        with self.injecting(rule), rising(self, injected_errors=1):
            yield

    def counters(self) -> dict[str, int]:
        return counters.parse(self.guest.call(counters.fetch, self.name))


class SoftwarePath(NamedTuple):
    """A guest's signature MRs on the software path, whatever their devices."""

    guest: Guest

    def counters(self) -> dict[str, int]:
        lines = self.guest.read(f"{DEBUGFS}/software_path").splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}


class Meter:
    """How far counters have risen since it was made, on all of these devices together."""

    def __init__(self, *devices: Device | SoftwarePath) -> None:
        self._start = {device: device.counters() for device in dict.fromkeys(devices)}

    def __repr__(self) -> str:
        return f"the rise on {[*self._start]}"

    def at(self, device: Device) -> "Meter":
        part = Meter()
        part._start = {device: self._start[device]}
        return part

    def rises(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for device, start in self._start.items():
            total.update({name: now - start[name] for name, now in device.counters().items()})
        return dict(total)

    def __getitem__(self, name: str) -> int:
        return self.rises()[name]

    def expect(self, **amounts: int) -> None:
        rises = self.rises()
        found = {name: rises[name] for name in amounts}
        assert found == amounts, f"{self} is {found}, not {amounts}"


@contextmanager
def rising(*devices: Device | SoftwarePath, **amounts: int) -> Iterator[None]:
    meter = Meter(*devices)
    yield
    meter.expect(**amounts)
