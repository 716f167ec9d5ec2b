# SPDX-License-Identifier: GPL-2.0
"""Guest instructions per I/O, for both ends together, across a veth.

The guest's clock counts instructions, and its one CPU is never idle since the medium completes at
once. So the time of an I/O in microseconds is thousands of instructions.
"""

from collections.abc import Callable, Iterator
from functools import partial

from testing.harness.guest import Guest
from testing.harness.machine import Machine
from testing.lib import nvme_host
from testing.lib.disk import Disk, Medium, await_disk, connect
from testing.lib.link import Link, veth

from . import tcp
from .result import Result
from .storage import DISK_MIB, run_cases

Costs = dict[str, list[float]]
Targets = dict[str, float]

OFFLOADS = "tx off sg off tso off tx-udp-segmentation off"
AGAINST_TCP: Targets = {"4K random read, depth 16": 1.25, "4K random write, depth 16": 1.25}
AGAINST_TCP |= {"128K read, depth 16": 1, "128K write, depth 16": 1}
AGAINST_RXE: Targets = {"4K random read, depth 1": 0.6, "4K random write, depth 1": 0.6}
PROTECTED_AGAINST_RXE: Targets = dict.fromkeys(AGAINST_TCP | AGAINST_RXE, 0.8)
RUST_AGAINST_STOCK: Targets = dict.fromkeys(PROTECTED_AGAINST_RXE, 1.1)


def null_medium(guest: Guest) -> Medium:
    guest.load("null_blk", "gb=1", "queue_mode=2", "irqmode=0")
    return Medium("/dev/nullb0")


def protected_medium(guest: Guest) -> Medium:
    guest.load("sd_mod")
    guest.load("scsi_debug", f"dev_size_mb={DISK_MIB}", "delay=0", "dif=1", "dix=1", "guard=0")
    path = await_disk(guest, "/sys/bus/pseudo/drivers/scsi_debug/adapter*/host*/target*/*/block/*")
    # The tuples of blocks that were never written are not checked.
    guest.run(f"dd if=/dev/zero of={path} bs=1M count={DISK_MIB} oflag=direct")
    guest.defer(guest.unload, "scsi_debug")
    return Medium(path)


def nvme(link: Link) -> Disk:
    return connect(link, "nvme", medium=null_medium(link.target.guest), pi=False)


def nvme_on_pi_disk(link: Link) -> Disk:
    medium = protected_medium(link.target.guest)
    return connect(link, "nvme", medium=medium, pi=link.target.provider == "rsig")


def rust_host_on_pi_disk(link: Link) -> Disk:
    medium = protected_medium(link.target.guest)
    nvme_host.serve(link, medium)
    link.target.guest.defer(link.target.guest.run, "rsig-disk down nvme")
    disk = nvme_host.RustDisk(link, medium)
    disk.expect_format()
    return disk


def nvme_over_tcp(link: Link) -> Disk:
    return tcp.connect_nvme(link, null_medium(link.target.guest))


def iser(link: Link) -> Disk:
    medium = null_medium(link.target.guest)
    return connect(link, "iser", "--immediate-data", medium=medium, pi=False)


def iscsi_over_tcp(link: Link) -> Disk:
    return tcp.connect_iscsi(link, null_medium(link.target.guest))


def costs(
    machine: Machine,
    rounds: int,
    mtu: int,
    attach: Callable[[Link], Disk],
    provider: str = "rsig",
    offloads: bool = True,
) -> Costs:
    guest = machine.guests[0]
    link = veth(guest, mtu=mtu, provider=provider)
    for device in () if offloads else link.devices:
        guest.run(f"ethtool --offload {device.netdev} {OFFLOADS}")
    disk, samples = attach(link), []
    for _ in range(rounds):
        before = link.target.sent_bytes()
        samples.append(run_cases(disk, "150ms", "--clocksource=clock_gettime"))
        assert link.target.sent_bytes() - before > 1 << 20, "the data did not cross the veth"
    machine.tidy()
    return {case: [1e6 / sample[case] for sample in samples] for case in samples[0]}


def compare(
    title: str, peer: str, ours: Costs, theirs: Costs, targets: Targets
) -> Iterator[Result]:
    for case in ours:
        samples = ours[case], theirs[case]
        yield Result(title, case, "kinsn", peer, *samples, targets.get(case), is_cost=True)


def measure(machine: Machine, rounds: int) -> Iterator[Result]:
    for mtu in 1500, 9000:
        of, title = partial(costs, machine, rounds, mtu), f"Cost at MTU {mtu}"
        plain = of(nvme)
        yield from compare(f"{title}, NVMe-oF", "NVMe/TCP", plain, of(nvme_over_tcp), AGAINST_TCP)
        yield from compare(f"{title}, NVMe-oF", "rxe", plain, of(nvme, "rxe"), AGAINST_RXE)
        pair = of(nvme_on_pi_disk), of(nvme_on_pi_disk, "rxe")
        yield from compare(f"{title}, NVMe-oF, PI disk", "rxe", *pair, PROTECTED_AGAINST_RXE)
        pair = of(nvme, offloads=False), of(nvme_over_tcp, offloads=False)
        yield from compare(f"{title}, NVMe-oF, no offloads", "NVMe/TCP", *pair, {})
        yield from compare(f"{title}, iSER", "iSCSI/TCP", of(iser), of(iscsi_over_tcp), {})


def measure_rust_host(machine: Machine, rounds: int) -> Iterator[Result]:
    of = partial(costs, machine, rounds, 9000)
    pair = of(rust_host_on_pi_disk), of(nvme_on_pi_disk)
    yield from compare("Cost of the Rust host, PI disk", "nvme-rdma", *pair, RUST_AGAINST_STOCK)
