# SPDX-License-Identifier: GPL-2.0
"""Connections and disks from rsig-disk, and I/O of one command at a time."""

import mmap
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import device
from .blocks import TUPLE, Block, data_of, pair_up
from .cases import expect
from .outcome import Outcome
from .passthrough import Namespace
from .trace import Trace, tracing


class Medium(NamedTuple):
    backing: str = "qemu"
    pi_type: int = 1
    sector_size: int = 512

    def options(self) -> list[str]:
        return [
            f"--backing={self.backing}",
            f"--type={self.pi_type}",
            f"--sector-size={self.sector_size}",
        ]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Disk:
    def __init__(
        self, transport: str, path: str, medium: Medium, trace: Trace | None = None
    ) -> None:
        self.transport, self.path, self.medium, self._trace = transport, Path(path), medium, trace
        self.backing = Path(run("rsig-disk", "show", transport, "backing").split()[-1])
        self.sysfs = Path("/sys/block", self.path.name)
        # With NVMe multipath, the settings that count are those of the path's hidden disk.
        self._queue = next(self.sysfs.glob("multipath/*"), self.sysfs)

    @property
    def trace(self) -> Trace:
        assert self._trace, "this needs connect_traced()"
        return self._trace

    def add(self, medium: Medium) -> "Disk":
        """Put one more disk on this one's connection."""
        path = run("rsig-disk", "add", self.transport, *medium.options())
        return Disk(self.transport, path, medium, self._trace)

    def merges(self, of_writes: bool) -> int:
        return int((self._queue / "stat").read_text().split()[5 if of_writes else 1])

    def attribute(self, name: str) -> str:
        return (self.sysfs / name).read_text().strip()

    def set_integrity(self, *, write_generate: bool, read_verify: bool) -> None:
        (self._queue / "integrity/write_generate").write_text(f"{write_generate:d}")
        (self._queue / "integrity/read_verify").write_text(f"{read_verify:d}")

    def _transfer(self, call: Callable[..., int], buffer: mmap.mmap, lba: int) -> Outcome:
        self.trace.take()
        fd, error = os.open(self.path, os.O_RDWR | os.O_DIRECT), 0
        try:
            expect("the length", call(fd, [buffer], lba * self.medium.sector_size), len(buffer))
        except OSError as failure:
            error = failure.errno
        finally:
            os.close(fd)
        return Outcome(self.transport, self._queue.name, error, self.trace.take())

    def write(self, lba: int, blocks: list[Block]) -> Outcome:
        """Write the blocks' data. The tuples are the kernel's to make."""
        with mmap.mmap(-1, len(blocks) * self.medium.sector_size) as buffer:
            buffer[:] = data_of(blocks)
            return self._transfer(os.pwritev, buffer, lba)

    def read(self, lba: int, count: int) -> tuple[Outcome, bytes]:
        with mmap.mmap(-1, count * self.medium.sector_size) as buffer:
            return self._transfer(os.preadv, buffer, lba), buffer[:]

    def stored(self, lba: int, count: int) -> list[Block]:
        """Look at the target's medium directly."""
        size = self.medium.sector_size
        if self.medium.backing == "file":
            tuples = Path(f"{self.backing}.protection")
            return pair_up(
                read_file(self.backing, lba * size, count * size),
                read_file(tuples, lba * TUPLE.size, count * TUPLE.size),
            )
        status, blocks = Namespace(self.backing, size).read(lba, count)
        expect("the medium's status", status, 0)
        return blocks

    def expect_stored(self, lba: int, blocks: list[Block]) -> None:
        expect("what the medium holds", self.stored(lba, len(blocks)), blocks)

    def rot(self, lba: int) -> None:
        """Flip a bit of a block's data on the medium."""
        size, block = self.medium.sector_size, self.stored(lba, 1)[0].flipped("data")
        if self.medium.backing == "file":
            with self.backing.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), block.data, lba * size)
        else:
            expect("the medium's status", Namespace(self.backing, size).write(lba, [block]), 0)


def read_file(path: Path, offset: int, length: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        return os.pread(file.fileno(), length, offset)


def check_format(disk: Disk) -> None:
    guard = {"iser": "IP", "nvme": "CRC"}[disk.transport]
    wanted = f"T10-DIF-TYPE{disk.medium.pi_type}-{guard}", str(disk.medium.sector_size)
    found = disk.attribute("integrity/format"), disk.attribute("queue/logical_block_size")
    expect("the format", found, wanted)


@contextmanager
def connect(transport: str, medium: Medium, *options: str) -> Iterator[Disk]:
    path = run("rsig-disk", "up", transport, *medium.options(), *options)
    try:
        with device.rising(qp_errors=0, icrc_errors=0):
            yield Disk(transport, path, medium)
    finally:
        run("rsig-disk", "down", transport)


@contextmanager
def connect_traced(transport: str, medium: Medium, *options: str) -> Iterator[Disk]:
    """Connect a disk whose every I/O is one command, with an Outcome."""
    with connect(transport, medium, *options) as disk, tracing(transport) as trace:
        if transport == "nvme":
            # sd never retries a protection error.
            Path("/sys/module/nvme_core/parameters/max_retries").write_text("0")
        yield Disk(transport, str(disk.path), medium, trace)
