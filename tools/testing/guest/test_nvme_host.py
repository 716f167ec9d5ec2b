# SPDX-License-Identifier: GPL-2.0
"""The NVMe-oF host in safe Rust, samples/nvme_host, across a veth to the stock nvmet-rdma."""

import errno
import os
import random
import time
from typing import Any

import pytest

from ..agent import merged_io
from ..harness.waiting import eventually
from ..lib import ulp_cases
from ..lib.batch import Batch, Verdict
from ..lib.disk import (
    BLOCK_LAYER_PI_ERROR,
    IO_OFFSET,
    MIB,
    NQN,
    Medium,
    Storage,
    await_fabric_namespace,
    expect_same,
    failing_with,
)
from ..lib.manual import blocks
from ..lib.nvme_host import KINDS, MODULE, REMOVALS, RustDisk, load_command, serve, survive, wire


def the_medium_gets_what_both_ends_have_checked(disk: RustDisk) -> None:
    disk.backing.expect_data(IO_OFFSET, disk.expect_protected_io())


def the_stock_host_shares_its_blocks(disk):
    guest, link = disk.guest, disk.link
    guest.load("nvme_rdma")
    guest.run(f"nvme connect -t rdma -a {link.address} -s 4420 -n {NQN} -k 60 -i 1 -Q 16")
    stock = await_fabric_namespace(link)
    stock.expect_format()
    stock.expect_data(IO_OFFSET, disk.write_random())
    disk.expect_data(IO_OFFSET, stock.write_random())
    guest.run("nvme disconnect --nqn", NQN)


def a_bad_block_fails_only_its_own_io(disk):
    """Of nine I/Os that are under way at once, only the fifth has a block 12."""
    guest, link, counts, lba = disk.guest, disk.link, [8] * 4 + [16] + [8] * 4, IO_OFFSET // 512
    results = [count * 512 for count in counts]
    results[4], bad = -errno.EILSEQ, slice(32 * 512, 48 * 512)
    stored = disk.write_random(IO_OFFSET, sum(counts) * 512)
    guest.write(f"{disk.sysfs}/queue/nomerges", 2)
    log = guest.log.watch()
    for field, counter in ("data", "sig_guard_errors"), ("reftag", "sig_reftag_errors"):
        new = bytearray(random.randbytes(len(stored)))
        meter = link.meter()
        with link.target.corrupting(field, "receive", 12):
            found, _ = guest.call(
                merged_io.transfer, disk.path, True, lba, counts, bytes(new), None, None
            )
        assert found == results
        assert meter.at(link.target)[counter] == meter[counter] == 1
        new[bad] = stored[bad]
        disk.backing.expect_data(IO_OFFSET, stored := bytes(new))

        meter = link.meter()
        with link.target.corrupting(field, "send", 12):
            found, data = guest.call(
                merged_io.transfer, disk.path, False, lba, counts, bytes(len(new)), None, None
            )
        assert found == results
        assert meter.at(link.initiator)[counter] == meter[counter] == 1
        expect_same(data[: bad.start] + data[bad.stop :], stored[: bad.start] + stored[bad.stop :])
    assert not log.lines(BLOCK_LAYER_PI_ERROR)
    guest.write(f"{disk.sysfs}/queue/nomerges", 0)
    disk.expect_protected_io()


def tuples_are_added_and_stripped(disk):
    """With the block layer's own tuples off, nothing but the driver would notice a bad read."""
    link, meter = disk.link, disk.link.meter()
    disk.set_integrity(write_generate=False, read_verify=False)
    data = disk.write_random(IO_OFFSET, 8192)
    disk.expect_data(IO_OFFSET, data)
    meter.at(link.initiator).expect(sig_blocks_generated=16, sig_blocks_checked=16)
    disk.backing.expect_data(IO_OFFSET, data)
    with link.target.corrupting("data", "send", 3), failing_with(errno.EILSEQ):
        disk.read(IO_OFFSET, 8192)
    disk.set_integrity(write_generate=True, read_verify=True)


def merged_ios_bring_their_own_tuples(disk):
    batch = Batch(disk, 3 * MIB // 512, [8, 3, 16], own_tuples=True)
    assert batch.read() == Verdict([], [])
    meter = disk.link.meter()
    assert batch.write(changing=9) == Verdict([0, 1, 2], [])
    meter.at(disk.link.initiator).expect(sig_guard_errors=1)


def each_cpu_has_a_queue_and_flushes_arrive(disk):
    def flushes() -> int:
        return int(disk.backing.attribute("stat").split()[15])

    guest = disk.guest
    cpus = [name[3:] for name in guest.names("/sys/devices/system/cpu/cpu[0-9]*")]
    assert sorted(guest.read_each(f"{disk.sysfs}/mq/*/cpu_list").values()) == sorted(cpus)
    for cpu in cpus:
        before, data = flushes(), random.randbytes(4096)
        guest.write("block", data)
        guest.run(f"taskset --cpu-list {cpu} dd if=block of={disk} bs=4k oflag=direct conv=fsync")
        assert flushes() > before
        disk.backing.expect_data(0, data)


@pytest.mark.parametrize("kind", KINDS)
def test_io_is_protected(guest, subcases, kind):
    link = wire(guest, kind)
    serve(link)
    disk = RustDisk(link)
    disk.expect_format()
    for check in (
        the_medium_gets_what_both_ends_have_checked,
        the_stock_host_shares_its_blocks,
        a_bad_block_fails_only_its_own_io,
        tuples_are_added_and_stripped,
        merged_ios_bring_their_own_tuples,
        each_cpu_has_a_queue_and_flushes_arrive,
        *ulp_cases.VOLUME,
    ):
        subcases.run(check.__name__, check, disk)
    assert link.target.counters()["sig_misuses"] == 0
    assert kind == "rxe" or link.initiator.counters()["sig_misuses"] == 0


def test_manual_has_it_right(guest):
    guest.defer(guest.unload, MODULE)
    assert guest.run("bash -ec", blocks("rust-api", "nvme-host")).endswith("T10-DIF-TYPE1-CRC")


def test_type_3_with_long_blocks(link):
    medium = Medium(pi_type=3, sector_size=4096)
    serve(link, medium)
    disk = RustDisk(link, medium, queues=1, depth=1)
    disk.expect_format()
    the_medium_gets_what_both_ends_have_checked(disk)
    with link.target.corrupting("guard", "send", 1), failing_with(errno.EILSEQ):
        disk.read(IO_OFFSET, 8192)


def test_namespace_without_pi(link):
    serve(link, pi=False)
    before = link.initiator.resources()
    disk, meter = RustDisk(link), link.meter()
    assert disk.attribute("integrity/format") == "none"
    data = disk.write_random(512, 2 * MIB + 512)
    disk.expect_data(512, data)
    disk.backing.expect_data(512, data)
    meter.expect(sig_blocks_checked=0, qp_errors=0)
    disk.unload()
    assert link.initiator.resources() == before


def test_io_fails_cleanly(link, subcases):
    serve(link)
    for removal in REMOVALS:
        subcases.run(removal, survive, link, removal)


def test_command_times_out(guest, link):
    medium = Medium("scsi_debug")
    serve(link, medium)
    disk, log = RustDisk(link, medium), guest.log.watch()
    disk.expect_protected_io()
    guest.write(f"{disk.sysfs}/queue/io_timeout", 500)
    # In jiffies: three seconds. The target's device goes on acknowledging.
    guest.set("/sys/bus/pseudo/drivers/scsi_debug/delay", 750)
    with failing_with(errno.ETIMEDOUT):
        disk.read(IO_OFFSET, 4096)
    eventually(lambda: log.lines("queue 0 has failed: ETIMEDOUT"))
    with failing_with(errno.EIO):
        disk.read(IO_OFFSET, 4096)
    eventually(lambda: disk.backing.attribute("inflight").split() == ["0", "0"])


def test_keep_alive_holds_the_connection_and_notices_silence(guest, link):
    serve(link)
    log = guest.log.watch()
    disk = RustDisk(link, keep_alive=4)
    # nvmet gives up on a silent host after one period or two.
    time.sleep(9)
    disk.expect_protected_io()
    assert not log.lines("keep-alive timer|has failed")

    # The transport would give up too, but later.
    link.target.tc("qdisc add", "root netem loss 100%")
    eventually(lambda: log.lines("queue 1 has failed: ETIMEDOUT"))
    assert log.lines("the target does not answer Keep Alive")
    with failing_with(errno.EIO):
        disk.read(IO_OFFSET, 4096)
    link.target.tc("qdisc delete", "root")


def test_forgotten_disk_goes_with_its_module(guest):
    guest.run("modprobe rust_blk_test")
    fd = guest.call(os.open, "/dev/forgotten", os.O_RDONLY)
    with failing_with(errno.EILSEQ):
        Storage(guest, "/dev/forgotten").read(0, 4096)
    guest.unload("rust_blk_test")
    assert not guest.exists("/sys/block/forgotten")
    with failing_with(errno.EIO):
        guest.call(os.fsync, fd)
    guest.fails("in use", "rmmod rust_blk")
    guest.call(os.close, fd)


INVALID = "Invalid argument"
REFUSALS: list[tuple[dict[str, Any], str, str]] = [
    ({"address": ""}, INVALID, "address must be the target's IPv4 or IPv6 address"),
    ({"address": "192.0.2.1:4420"}, INVALID, "address must be"),
    ({"nqn": "disk"}, INVALID, ': nqn must start with "nqn."'),
    ({"hostnqn": "nqn." + "x" * 220}, INVALID, "hostnqn must .* at most 223 bytes"),
    ({"nsid": 0}, INVALID, "nsid must be from 1 to 4294967294, not 0"),
    ({"depth": 1024}, INVALID, "depth must be from 1 to 1023, not 1024"),
    ({"keep_alive": 0}, INVALID, "keep_alive must be from 1 to 3600, not 0"),
    ({"port": 4421}, "Connection refused", "cannot connect to the target's port"),
    ({"nqn": f"{NQN}2"}, "No such device", "the target has no such nqn"),
    ({"hostnqn": f"{NQN}:stranger"}, "Permission denied", "does not admit this hostnqn"),
    ({"nsid": 7}, "No such device", "the subsystem has no namespace 7"),
]


def test_bad_parameters_are_explained(guest, link):
    serve(link)
    with link.initiator.leaking_nothing():
        for parameters, error, message in REFUSALS:
            log = guest.log.watch()
            guest.fails(error, load_command(link, **parameters))
            assert log.lines(f"^{MODULE}.*{message}")
