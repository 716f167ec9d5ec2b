# SPDX-License-Identifier: GPL-2.0
"""Disks from rsig-disk, and direct I/O on them. Offsets and lengths are in bytes."""

import errno
import json
import operator
import os
import random
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from vm import disks

from ..agent import direct_io
from ..harness.commands import Word
from ..harness.guest import Guest, in_background
from ..harness.tidying import iscsid_is_listening
from ..harness.waiting import eventually
from .device import Device, Meter
from .link import INITIATOR_ADDRESS, TARGET_ADDRESS, Link

TRANSPORTS = ("nvme", "iser")
NQN, IQN = "nqn.2026-01.invalid.rsig:disk", "iqn.2026-01.invalid.rsig:disk"
CONTROLLERS = "/sys/class/nvme-fabrics/ctl/nvme*"
ISER_PORTAL_GROUP = f"/sys/kernel/config/target/iscsi/{IQN}/tpgt_1"
MAX_RETRIES = "/sys/module/nvme_core/parameters/max_retries"
MIB = 1 << 20
IO_OFFSET, IO_LENGTH = MIB, MIB // 4
VERIFY = "--verify=crc32c --verify_fatal=1 --verify_state_save=0"
BLOCK_LAYER_PI_ERROR = "(guard|ref) tag error"

_INITIATOR_MODULE = {"nvme": "nvme_rdma", "iser": "ib_iser"}
# What each end logs when ib_check_mr_status() reports a bad guard.
_GUARD_ERROR_AT = {
    ("nvme", "initiator"): "^nvme_rdma: PI error found type 0 ",
    ("nvme", "target"): "^nvmet_rdma: PI error found type 0 ",
    ("iser", "initiator"): "^iser: .*PI error found type 0 ",
    ("iser", "target"): "^isert: .*PI error found type 0 ",
}
# How the initiator then logs the command's status or sense. The debug kernel has no names.
_GUARD_STATUS = {
    "nvme": "sct 0x2 / sc 0x82",
    "iser": "Logical block guard check failed|ASC=0x10 ASCQ=0x1",
}


class Medium(NamedTuple):
    backing: str = "qemu"
    pi_type: int = 1
    sector_size: int = 512

    def options(self) -> list[str]:
        if self.backing.startswith("/"):
            return [f"--backing={self.backing}"]
        names = ("backing", "type", "sector-size")
        return [f"--{name}={value}" for name, value in zip(names, self, strict=True)]

    def __str__(self) -> str:
        return f"{self.backing}-type{self.pi_type}-{self.sector_size}"


@contextmanager
def failing_with(code: int | None = None) -> Iterator[None]:
    """The body must raise OSError, and with this errno if one is given."""
    try:
        yield
    except OSError as error:
        if code not in (None, error.errno):
            raise
    else:
        raise AssertionError(f"it should have failed{f': {os.strerror(code)}' if code else ''}")


class Storage:
    """A block device or a file of a guest."""

    def __init__(self, guest: Guest, path: str) -> None:
        self.guest, self.path = guest, path
        self.sysfs = f"/sys/block/{os.path.basename(path)}"

    def __repr__(self) -> str:
        return self.path

    def attribute(self, name: str) -> str:
        return self.guest.read(f"{self.sysfs}/{name}")

    def sectors_written(self) -> int:
        return int(self.attribute("stat").split()[6])

    def write(self, offset: int, data: bytes) -> None:
        self.guest.call(direct_io.write, self.path, offset, data)

    def write_random(self, offset: int = IO_OFFSET, length: int = IO_LENGTH) -> bytes:
        data = random.randbytes(length)
        self.write(offset, data)
        return data

    def read(self, offset: int, length: int) -> bytes:
        return self.guest.call(direct_io.read, self.path, offset, length)

    def expect_data(self, offset: int, data: bytes) -> None:
        expect_same(self.read(offset, len(data)), data)

    def await_partition_scan(self) -> None:
        """Once that has begun, opening waits for its end."""
        self.guest.call(os.close, self.guest.call(os.open, self.path, os.O_RDONLY))

    @contextmanager
    def failing_with(self, code: int | None, message: str) -> Iterator[None]:
        """An I/O of the body must fail so, and the kernel must log the message."""
        self.guest.log.outwait_rate_limit(" error, dev ")
        log = self.guest.log.watch()
        with failing_with(code):
            yield
        assert log.lines(message)
        assert not log.lines(BLOCK_LAYER_PI_ERROR)

    def fio(self, options: str) -> list[dict[str, Any]]:
        """Returns the report of each job, whose direct I/O must succeed."""
        common = "--thread --direct=1 --ioengine=libaio --output-format=json --output=fio.json"
        self.guest.run(f"fio --filename={self.path} {common} {options}")
        jobs: list[dict[str, Any]] = json.loads(self.guest.read("fio.json"))["jobs"]
        return jobs

    def verify_with_fio(self, options: str, pattern: str = "randwrite") -> int:
        """Writes, and reads back. Returns how many sectors have moved."""
        jobs = self.fio(f"--rw={pattern} {VERIFY} {options}")
        assert all(job["read"]["io_bytes"] == job["write"]["io_bytes"] > 0 for job in jobs)
        return sectors_moved_by(jobs)


def sectors_moved_by(jobs: list[dict[str, Any]]) -> int:
    return sum(int(job[way]["io_bytes"]) for job in jobs for way in ("read", "write")) // 512


def expect_same(found: bytes, wanted: bytes) -> None:
    """pytest's own explanation takes minutes for so many bytes."""
    if found != wanted:
        place = sum(1 for _ in takewhile(bool, map(operator.eq, found, wanted)))
        raise AssertionError(f"{len(found)} bytes differ from the {len(wanted)} wanted, at {place}")


class Disk(Storage):
    """The initiator's block device."""

    def __init__(self, link: Link, transport: str, path: str, medium: Medium | None = None) -> None:
        super().__init__(link.initiator.guest, path)
        self.link, self.transport, self.medium = link, transport, medium or Medium()

    @cached_property
    def backing(self) -> Storage:
        guest = self.link.target.guest
        (path,) = guest.run("rsig-disk show", self.transport, "backing").splitlines()
        return Storage(guest, path)

    @cached_property
    def queue(self) -> str:
        """The folder of the disk that the driver serves: with NVMe multipath, a hidden one."""
        return [*self.guest.find(f"{self.sysfs}/multipath/*"), self.sysfs][0]

    def add(self, medium: Medium) -> "Disk":
        """Puts one more disk on this one's connection."""
        path = self.guest.run("rsig-disk add", self.transport, *medium.options())
        disk = Disk(self.link, self.transport, path, medium)
        disk.expect_format()
        return disk

    def disconnect(self) -> None:
        for guest in dict.fromkeys((self.guest, self.link.target.guest)):
            if guest.exists(f"/run/rsig-disk/{self.transport}"):
                guest.run("rsig-disk down", self.transport)

    def stop_retries(self) -> None:
        """Each injected error then fails one I/O. sd never retries a protection error."""
        if self.transport == "nvme":
            self.guest.set(MAX_RETRIES, 0)

    def set_integrity(self, *, write_generate: bool, read_verify: bool) -> None:
        self.guest.write(f"{self.queue}/integrity/write_generate", int(write_generate))
        self.guest.write(f"{self.queue}/integrity/read_verify", int(read_verify))

    def expect_format(self) -> None:
        # sd prefers the IP checksum for the guards in memory.
        guard = {"nvme": "CRC", "iser": "IP"}[self.transport]
        assert self.attribute("integrity/format") == f"T10-DIF-TYPE{self.medium.pi_type}-{guard}"
        assert int(self.attribute("queue/logical_block_size")) == self.medium.sector_size

    def expect_blocks_protected(self, meter: Meter, blocks: int) -> None:
        """Each end has checked each block, and ib_iser has had its guard converted."""
        link, converted = self.link, blocks * (self.transport == "iser")
        meter.expect(sig_blocks_checked=2 * blocks, sig_blocks_generated=converted)
        if not link.is_loopback:
            meter.at(link.target).expect(sig_blocks_checked=blocks, sig_blocks_generated=0)
        link.expect_no_errors(meter)

    def expect_protected_io(self, offset: int = IO_OFFSET, length: int = IO_LENGTH) -> bytes:
        """Writes new data, reads it back, and returns it."""
        blocks = length // self.medium.sector_size
        self.await_partition_scan()
        meter = self.link.meter()
        data = self.write_random(offset, length)
        self.expect_blocks_protected(meter, blocks)
        meter = self.link.meter()
        self.expect_data(offset, data)
        self.expect_blocks_protected(meter, blocks)
        return data

    def failing_protection(self) -> AbstractContextManager[None]:
        """An I/O of the body must fail with the status of a bad guard."""
        return self.failing_with(errno.EILSEQ, _GUARD_STATUS[self.transport])

    @contextmanager
    def caught_by(self, end: str) -> Iterator[None]:
        """While the other end corrupts all that it sends, an I/O of the body must fail.

        The "target" or "initiator" finds bad guards and nothing else, and is told of each.
        """
        link, is_write = self.link, end == "target"
        sender, receiver = link.sender(is_write), link.sender(not is_write)
        meter = link.meter()
        logs = {device.guest: device.guest.log.watch() for device in link.devices}
        with sender.injecting("data send"), self.failing_protection():
            yield
        errors = meter.at(receiver)["sig_guard_errors"]
        assert errors >= 1
        assert len(logs[receiver.guest].lines(_GUARD_ERROR_AT[self.transport, end])) == errors
        assert sum(len(log.lines("PI error found")) for log in logs.values()) == errors
        meter.expect(sig_guard_errors=errors, sig_reftag_errors=0, sig_apptag_errors=0)
        meter.at(sender).expect(injected_errors=errors)
        link.expect_sound_transport(meter)

    def expect_corruption_caught(self) -> None:
        with self.caught_by("target"):
            self.write_random()

    def keep_connection(self) -> None:
        """Fails the case unless it ends on this connection, with a sound transport."""
        link = self.link
        meter, before = link.meter(), [device.connections() for device in link.devices]
        assert all(before)

        def check() -> None:
            link.expect_sound_transport(meter)
            assert [device.connections() for device in link.devices] == before

        self.guest.defer(check)


def link_options(link: Link, end: int = 0) -> list[str]:
    """What rsig-disk needs for the target's end, 0, or the initiator's, 1."""
    device = (link.target, link.initiator)[end]
    netdev = link.vlans[end] or device.netdev
    return [f"--netdev={netdev}", f"--address={link.address}", f"--provider={device.provider}"]


def connect(
    link: Link,
    transport: str,
    *options: Word,
    medium: Medium | None = None,
    pi: bool = True,
    source: str = "",
    software_path: bool = False,
) -> Disk:
    """Returns a disk whose format is the medium's, or none if it cannot be protected.

    The options are for the target. With "--file" among them, the medium is just what to expect.
    With `software_path`, the initiator's driver protects it on any device.
    """
    up, no_pi = f"rsig-disk up {transport}", [] if pi else ["--no-pi"]
    if medium and "--file" not in options:
        options = (*medium.options(), *options)
    target, initiator = link.target.guest, link.initiator.guest
    if target is initiator:
        path = target.run(up, *link_options(link), *no_pi, *options)
    else:
        # The initiator's address is on its netdev already, or else it is `source`.
        own = source or {TARGET_ADDRESS: INITIATOR_ADDRESS}.get(link.address, TARGET_ADDRESS)
        loading = in_background(lambda: initiator.load(_INITIATOR_MODULE[transport]))
        target.run(up, "--target-only", *link_options(link), *no_pi, *options)
        loading.result()
        path = initiator.run(
            up, "--initiator-only", f"--source={own}", *link_options(link, 1), *no_pi
        )

    disk = Disk(link, transport, path, medium)
    target.defer(disk.disconnect)
    if pi and (software_path or link.rsig_devices == link.devices):
        disk.expect_format()
    else:
        assert disk.attribute("integrity/format") == "none"
    return disk


def connect_alone(
    guest: Guest, transport: str, *options: Word, medium: Medium | None = None
) -> Disk:
    """Lets rsig-disk make its own link, which is a loopback. Nothing is checked."""
    path = guest.run("rsig-disk up", transport, *(medium.options() if medium else ()), *options)
    name = guest.run("rsig-disk show", transport, "link")
    device = Device(guest, name, "rsignet0", name.rstrip("0123456789"))
    return Disk(Link(device, device), transport, path, medium)


def await_disk(guest: Guest, pattern: str) -> str:
    """Returns the node of the disk whose folder in sysfs matches, once it is usable."""

    def usable() -> str | None:
        sizes = guest.read_each(f"{pattern}/size")
        nodes = [f"/dev/{path.split('/')[-2]}" for path, size in sizes.items() if size != "0"]
        return next((node for node in nodes if guest.exists(node)), None)

    return eventually(usable, lambda: f"no disk is at {pattern}")


def _await_namespace(guest: Guest, nsid: int, attribute: str, value: str) -> str:
    def folder() -> str | None:
        owners = guest.read_each(f"/sys/block/nvme*/device/{attribute}")
        for path, found in guest.read_each("/sys/block/nvme*/nsid").items():
            folder = os.path.dirname(path)
            owner = owners.get(f"{folder}/device/{attribute}")
            # With multipath, each path has a hidden disk too.
            if (found, owner) == (str(nsid), value) and not re.search(r"nvme\d+c\d+n", folder):
                return folder
        return None

    return await_disk(guest, eventually(folder, lambda: f"{value} has no namespace {nsid}"))


def await_qemu_namespace(guest: Guest, nsid: int) -> str:
    guest.load("nvme")
    return _await_namespace(guest, nsid, "serial", disks.SERIAL)


def await_fabric_namespace(link: Link, nsid: int = 1, nqn: str = NQN) -> Disk:
    """For a connection that rsig-disk has not made. The disk is left idle."""
    disk = Disk(link, "nvme", _await_namespace(link.initiator.guest, nsid, "subsysnqn", nqn))
    eventually(lambda: disk.guest.read(f"{disk.queue}/stat").split()[0] != "0")
    disk.await_partition_scan()
    return disk


def start_iscsid(guest: Guest) -> None:
    guest.start("iscsid --foreground")
    guest.defer(guest.attempt, "iscsiadm --mode node --op delete")
    eventually(lambda: iscsid_is_listening(guest))
