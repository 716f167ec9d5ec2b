# SPDX-License-Identifier: GPL-2.0
"""fio by the clock. rsig and rxe cannot have links at once, so each round sets each one up."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from testing.harness.guest import SOURCE, Guest
from testing.harness.machine import Machine
from testing.lib.device import reload_rsig
from testing.lib.disk import Disk, Medium, await_qemu_namespace, connect, sectors_moved_by
from testing.lib.link import cable, loopback

from . import tcp
from .result import Result

DISK_MIB = 32
TCP = "NVMe/TCP"
BASELINE = "baseline"


class Group(NamedTuple):
    title: str
    target: float | None = None
    transport: str = "nvme"
    pi: bool = False
    two_guests: bool = False
    loss: bool = False


GROUPS = {
    "plain": Group("NVMe-oF, plain disk, one device", 1.5),
    "wire": Group("NVMe-oF, plain disk, two guests", 1.2, two_guests=True),
    "pi": Group("NVMe-oF, PI disk, one device", 1, pi=True),
    "loss": Group("NVMe-oF, plain disk, two guests, 1% loss", 2, two_guests=True, loss=True),
    "iser": Group("iSER, plain disk, one device", transport="iser"),
    "iser-pi": Group("iSER, PI disk, one device", transport="iser", pi=True),
    "wire-pi": Group("NVMe-oF, PI disk, two guests", 1, pi=True, two_guests=True),
}


def prepare_medium(guest: Guest, pi: bool) -> Medium:
    """Reads of blocks that were never written would skip copies and checks."""
    if pi:
        path = await_qemu_namespace(guest, 1)
    else:
        guest.load("brd", "rd_nr=1", f"rd_size={DISK_MIB << 10}")
        path = "/dev/ram0"
    guest.run(f"dd if=/dev/urandom of={path} bs=1M count={DISK_MIB} oflag=direct")
    return Medium(path)


def run_cases(disk: Disk, runtime: str, *options: str) -> dict[str, float]:
    """Returns each case's IOPS."""
    link, meter = disk.link, disk.link.meter()
    disk.guest.run(
        f"env DISK={disk} RUNTIME={runtime} fio --output-format=json --output=fio.json",
        *options,
        f"{SOURCE}/tools/bench/storage.fio",
    )
    jobs = json.loads(disk.guest.read("fio.json"))["jobs"]
    if link.rsig_devices:
        link.expect_no_errors(meter)
    if disk.attribute("integrity/format").startswith("T10"):
        # Each end has checked every block that fio moved.
        least = sectors_moved_by(jobs) * 2 // len(link.devices)
        for device in link.devices:
            assert meter.at(device)["sig_blocks_checked"] >= least, "blocks went unchecked"
    return {job["jobname"]: job["read"]["iops"] + job["write"]["iops"] for job in jobs}


def sample(
    machine: Machine, group: Group, medium: Medium, contender: str, is_fresh: bool
) -> dict[str, float]:
    guests, provider = machine.guests, "rxe" if contender == "rxe" else "rsig"
    if group.two_guests:
        link = cable(guests, providers=(provider, provider))
    else:
        link = loopback(guests[0], provider, f"{provider}0")
    if contender == TCP:
        disk = tcp.connect_nvme(link, medium)
    else:
        disk = connect(link, group.transport, medium=medium, pi=group.pi and provider == "rsig")
    for device in link.devices if group.loss else ():
        device.tc("qdisc add", "root netem loss 1%")
        device.guest.defer(device.tc, "qdisc delete", "root")

    # The emulator has to translate a module anew after each load.
    if is_fresh:
        run_cases(disk, "100ms")
    iops = run_cases(disk, "2s" if group.loss else "1s")
    machine.tidy()
    return iops


def load_afresh(guest: Guest, module: Path | None) -> None:
    """Where a module lands in memory sways the emulator, so no load serves two samples."""
    reload_rsig(guest)
    if module:
        guest.unload("rdma_rsig")
        guest.write("baseline.ko", module.read_bytes())
        guest.run("insmod baseline.ko")


def measure(machine: Machine, group: Group, rounds: int, baseline: Path | None) -> Iterator[Result]:
    medium = prepare_medium(machine.guests[0], group.pi)
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    peers = ["rxe", TCP] if group.two_guests else ["rxe"]
    if baseline:
        peers.insert(0, BASELINE)
    # Round 0 is dropped: the emulator is still translating code. The order alternates.
    for number in range(rounds + 1):
        for contender in ["rsig", *peers][:: -1 if number % 2 else 1]:
            is_fresh = baseline is not None and contender != "rxe"
            for guest in machine.guests if is_fresh else ():
                load_afresh(guest, baseline if contender == BASELINE else None)
            for case, iops in sample(machine, group, medium, contender, is_fresh).items():
                if number:
                    samples[case][contender].append(iops)
    for peer in peers:
        target = group.target if peer == "rxe" else None
        for case, each in samples.items():
            yield Result(group.title, case, "IOPS", peer, each["rsig"], each[peer], target)
