# SPDX-License-Identifier: GPL-2.0
"""Connections that share a bottleneck, or lose packets, between the two ends of a veth.

The guest's clock counts instructions, so the host's load does not matter. Packets are shaped as
they arrive, because a sender hears of a drop in its own qdisc.
"""

from collections.abc import Iterator, Sequence

from testing.harness.machine import Machine
from testing.harness.waiting import eventually
from testing.lib.disk import NQN, Disk, connect
from testing.lib.link import Link, shape_arrivals, veth

from . import tcp
from .cost import null_medium
from .result import Result

MBIT = 100
SENDERS = 8
# About 60 packets.
BOTTLENECK = f"tbf rate {MBIT}mbit burst 4k limit 64k"
# The target WRITEs what the initiator reads, and READs what it writes.
DIRECTIONS = {"read": "RDMA WRITE", "write": "RDMA READ"}
# Prints the time and the disks' statistics twice, while all of them are busy.
SAMPLER = """
fio --thread --direct=1 --ioengine=libaio --clocksource=clock_gettime --gtod_reduce=1 --rw="$1" \\
    --bs=128k --iodepth=16 --time_based --runtime=7 --output=/dev/null \\
    $(printf -- '--name=flow --filename=/dev/%s ' "${@:2}") &
cd /sys/block || exit
until [[ $(cat "${@: -1}/inflight") == *[1-9]* ]]; do sleep 0.1; done
files=(/proc/uptime $(printf '%s/stat ' "${@:2}"))
sleep 1.5 && cat "${files[@]}" && sleep 5 && cat "${files[@]}" && wait $!
"""
SECTORS_COLUMN = {"read": 2, "write": 6}
TITLE = f"Congestion at {MBIT} Mbit/s"


def set_up(machine: Machine, qdisc: str) -> tuple[Link, Disk]:
    link = veth(machine.guests[0], mtu=1500)
    disk = connect(link, "nvme", medium=null_medium(link.target.guest), pi=False)
    for device in link.devices:
        shape_arrivals(device, qdisc)
    return link, disk


def rates(link: Link, paths: Sequence[str], direction: str) -> list[float]:
    """Returns each disk's payload in Mbit/s, with all of them busy."""
    meter, names = link.meter(), [path.removeprefix("/dev/") for path in paths]
    output = link.initiator.guest.run("bash -c", SAMPLER, "sampler", direction, *names)
    link.expect_no_errors(meter)
    rows = [[*map(float, line.split())] for line in output.splitlines()]
    (start, end), *disks = zip(rows[: len(names) + 1], rows[len(names) + 1 :], strict=True)
    column, seconds = SECTORS_COLUMN[direction], end[0] - start[0]
    return [(after[column] - before[column]) * 512 * 8e-6 / seconds for before, after in disks]


def incast(machine: Machine, rounds: int) -> Iterator[Result]:
    link, disk = set_up(machine, BOTTLENECK)
    for _ in range(SENDERS - 1):
        disk.guest.run(
            f"nvme connect --transport rdma --traddr {link.address} --duplicate-connect"
            f" --nqn {NQN} --keep-alive-tmo 60"
        )
    eventually(lambda: len(disk.guest.find("/dev/nvme*n1")) == SENDERS)
    for direction, verb in DIRECTIONS.items():
        samples = [rates(link, disk.guest.find("/dev/nvme*n1"), direction) for _ in range(rounds)]
        case, totals = f"{SENDERS} senders, {verb}", [*map(sum, samples)]
        yield Result(TITLE, case, "Mbit/s", "link", totals, [MBIT] * rounds, 0.9)
        slowest, shares = [*map(min, samples)], [MBIT / SENDERS] * rounds
        yield Result(TITLE, "  the slowest", "Mbit/s", "its share", slowest, shares, 0.5)


def beside_tcp(machine: Machine, rounds: int) -> Iterator[Result]:
    link, disk = set_up(machine, BOTTLENECK)
    rival = tcp.connect_nvme(link, null_medium(link.target.guest))
    for direction, verb in DIRECTIONS.items():
        samples = [rates(link, [disk.path, rival.path], direction) for _ in range(rounds)]
        for index, case in enumerate((f"{verb} beside TCP", "  and that TCP")):
            ours = [sample[index] for sample in samples]
            yield Result(TITLE, case, "Mbit/s", "link", ours, [MBIT] * rounds, 0.25)


def under_loss(machine: Machine, rounds: int) -> Iterator[Result]:
    # The shaper cuts batches up, so that packets are lost one by one.
    link, disk = set_up(machine, f"handle 1: tbf rate {MBIT}mbit burst 2k limit 1m")

    def measure_with(loss: str, direction: str) -> list[float]:
        for device in link.devices:
            netem = f"dev ifb-{device} parent 1:1 netem limit 1000 loss {loss}"
            disk.guest.run(f"tc qdisc replace {netem}")
        return [rates(link, [disk.path], direction)[0] for _ in range(rounds)]

    for direction, verb in DIRECTIONS.items():
        lossless, lossy = (measure_with(loss, direction) for loss in ("0%", "1%"))
        yield Result(TITLE, f"{verb}, 1% loss", "Mbit/s", "lossless", lossy, lossless, 0.8)


def measure(machine: Machine, rounds: int) -> Iterator[Result]:
    for scenario in incast, beside_tcp, under_loss:
        yield from scenario(machine, rounds)
        machine.tidy()
