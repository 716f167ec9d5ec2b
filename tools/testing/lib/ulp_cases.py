# SPDX-License-Identifier: GPL-2.0
"""What each set-up of NVMe-oF and iSER must pass, given a new disk."""

import random
import re
from collections.abc import Callable, Sequence

from ..harness.guest import Guest
from ..harness.subcases import Subcases
from .device import DEBUGFS
from .disk import MIB, Disk, connect_alone, expect_same

# Beyond the file system, and no multiple of any transfer's size.
_OFFSET, _LENGTH = 40 * MIB + 3 * 512, 32768


def both_ends_check_every_block(disk: Disk, length: int = _LENGTH) -> None:
    meter = disk.link.meter()
    disk.backing.expect_data(_OFFSET, disk.expect_protected_io(_OFFSET, length))
    for device in disk.link.devices:
        guest, checked = device.guest, device.counters()["sig_blocks_checked"]
        assert meter.at(device)["sent_pkts"] >= length // 4096
        assert meter.at(device)["rcvd_pkts"] >= length // 4096
        shown = guest.run(f"rdma statistic show link {device}/1")
        assert re.search(rf"\bsig_blocks_checked {checked}\b", shown)
        assert int(guest.read(f"{device.sysfs}/ports/1/hw_counters/sig_blocks_checked")) == checked


def target_refuses_a_corrupted_write(disk: Disk) -> None:
    old = disk.write_random(_OFFSET, _LENGTH)
    written = disk.backing.sectors_written()
    with disk.caught_by("target"):
        disk.write_random(_OFFSET, _LENGTH)
    # The medium would refuse the write too, so it must not even have been asked.
    assert disk.backing.sectors_written() == written
    disk.backing.expect_data(_OFFSET, old)
    disk.expect_protected_io()


def initiator_refuses_a_corrupted_read(disk: Disk) -> None:
    data = disk.write_random(_OFFSET, _LENGTH)
    with disk.caught_by("initiator"):
        disk.read(_OFFSET, _LENGTH)
    disk.expect_data(_OFFSET, data)
    disk.expect_protected_io()


def files_survive_a_remount(disk: Disk) -> None:
    guest = disk.guest
    files = {f"/mnt/{size}": random.randbytes(size) for size in (1, 511, 4097, 70000, 3000000)}
    meter, log = disk.link.meter(), guest.log.watch()
    guest.run(f"mkfs.ext4 -q -F {disk} 32M")
    with guest.mounted(disk.path):
        for path, data in files.items():
            guest.write(path, data)
    with guest.mounted(disk.path):
        for path, data in files.items():
            expect_same(guest.read_bytes(path), data)
    guest.run(f"e2fsck -fn {disk}")
    assert meter["sig_blocks_checked"] >= 4 * sum(map(len, files.values())) // 512
    disk.link.expect_no_errors(meter)
    assert not log.lines("(I/O|protection) error, dev")


def fio_verifies_512_bytes_to_1_mib(disk: Disk) -> None:
    jobs = [
        f"--name={size} --stonewall --bs={size} --size={size * (32 if size < 65536 else 3)}"
        for size in (512, 1024, 3584, 4096, 4608, 65536, 131584, 524288, 1048576)
    ]
    jobs.append("--name=mixed --stonewall --bsrange=512-1M --size=8M")
    meter = disk.link.meter()
    disk.expect_blocks_protected(meter, disk.verify_with_fio(f"--iodepth=8 {' '.join(jobs)}"))


PROTECTION = (
    both_ends_check_every_block,
    target_refuses_a_corrupted_write,
    initiator_refuses_a_corrupted_read,
)
VOLUME = (files_survive_a_remount, fio_verifies_512_bytes_to_1_mib)


def run_all(
    disk: Disk, subcases: Subcases, checks: Sequence[Callable[[Disk], None]] = PROTECTION + VOLUME
) -> None:
    """Runs them as subcases, in none of which the ULPs may break a rule of mlx5."""
    for check in checks:
        subcases.run(check.__name__, check, disk)
    for device in disk.link.devices:
        assert device.counters()["sig_misuses"] == 0


def expect_data_to_outlast_the_module(guest: Guest, transport: str) -> None:
    disk = connect_alone(guest, transport)
    data = disk.write_random(_OFFSET, _LENGTH)
    disk.disconnect()
    guest.run("rmmod rdma_rsig")
    assert not guest.find("/sys/module/rdma_rsig", DEBUGFS)

    guest.run("insmod", guest.run("modinfo --filename rdma_rsig"))
    disk = connect_alone(guest, transport)
    disk.expect_format()
    disk.expect_data(_OFFSET, data)
    disk.expect_protected_io()
    disk.disconnect()
    guest.run("rmmod rdma_rsig")
