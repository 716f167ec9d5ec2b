# SPDX-License-Identifier: GPL-2.0
"""The bytes that cross a long or narrow path between two guests, and probes for READs from rxe."""

import pytest

from ..harness.waiting import eventually
from ..lib.disk import Disk, connect
from ..lib.link import cable

PATH_MTU = 4096
# Ethernet, IP, UDP, the base transport header and the ICRC.
HEADERS = 14 + 20 + 8 + 12 + 4
READ_REQUEST, LAST_READ_RESPONSE = 0x0C, 0x0F


def expect_little_overhead(disk: Disk, direction: str, jobs: int, kib: int, netem: str) -> None:
    """On a slow path that loses nothing, at most 5% more than payload and headers crosses."""
    link, blocks = disk.link, jobs * kib * 2
    for device in link.devices:
        device.tc("qdisc add", f"root netem limit 100000 {netem}")
    meter = link.meter()
    # Each job has its own CPU, and so its own QP.
    disk.fio(
        f"--name=slow --rw={direction} --bs=128k --iodepth=8 --numjobs={jobs} --size={kib}k"
        f" --offset_increment={kib}k --cpus_allowed=0-{jobs - 1} --cpus_allowed_policy=split"
    )

    needed = blocks * (512 + 8) * (PATH_MTU + HEADERS) // PATH_MTU
    assert needed <= sum(device.qdisc_count("bytes") for device in link.devices) <= needed * 1.05
    link.expect_no_errors(meter)
    for device in link.devices:
        assert device.qdisc_count("drops") == 0
        assert meter.at(device)["sig_blocks_checked"] >= blocks
    # Deleting the qdisc drops what it holds.
    eventually(lambda: not any(device.qdisc_count("qlen") for device in link.devices))
    for device in link.devices:
        device.tc("qdisc delete", "root")


# NVMe has a QP for each CPU.
@pytest.mark.machine(CPUS=4)
def test_little_crosses_twice(pair, subcases):
    """The target READs what the initiator writes, and WRITEs what it reads."""
    disk = connect(cable(pair), "nvme")
    for direction in "write", "read":
        for jobs, kib, netem in (1, 2048, "delay 100ms"), (4, 1024, "rate 10mbit"):
            name = f"{direction} with {netem}"
            subcases.run(name, expect_little_overhead, disk, direction, jobs, kib, netem)


@pytest.mark.parametrize(
    ("end", "opcode"),
    [("initiator", READ_REQUEST), ("target", LAST_READ_RESPONSE)],
    ids=["request", "response"],
)
def test_probe_finds_the_loss_in_a_read_from_rxe(pair, end, opcode):
    """No later packet shows the gap."""
    link, writes, length = cable(pair, providers=("rsig", "rxe")), 8, 16384
    disk, loser = connect(link, "nvme", pi=False), getattr(link, end)
    loser.tc("qdisc add", "ingress")
    loser.guest.defer(loser.tc, "qdisc delete", "ingress")
    # Every other one is lost on arrival. The opcode follows the IP and UDP headers.
    match = f"match ip dport 4791 0xffff match u8 {opcode:#x} 0xff at 28"
    loser.tc("filter add", f"ingress protocol ip u32 {match} action pass random determ drop 2")

    meter = link.meter()
    data = b"".join(disk.write_random(index * length, length) for index in range(writes))
    assert loser.qdisc_count("drops", "ingress") >= writes // 2
    disk.backing.expect_data(0, data)
    # Otherwise each loss takes one at least. A busy machine may cause some.
    assert meter["ack_timeouts"] < writes // 2
    link.expect_no_errors(meter)
