# SPDX-License-Identifier: GPL-2.0
"""Blocks with their tuples, read and written behind the block layer's back."""

from ..agent import direct_io, files
from .blocks import TUPLE, Block, count_file_tuples, data_of, pair_up, tuples_of
from .disk import Disk, Storage

CHECK_APPTAG = 1 << 27
_WRITE, _READ = 1, 2


class Namespace:
    """NVMe commands whose tuples and checks are the caller's. Each returns its status."""

    def __init__(self, storage: Storage, sector_size: int = 512) -> None:
        self._storage, self._sector_size = storage, sector_size

    def _submit(
        self, opcode: int, lba: int, data: bytes, tuples: bytes, checks: int, apptag: int
    ) -> tuple[int, list[Block]]:
        dwords = (lba, checks | (len(tuples) // TUPLE.size - 1), lba, 0xFFFF << 16 | apptag)
        status, data, tuples = self._storage.guest.call(
            direct_io.nvme_command, self._storage.path, opcode, data, tuples, dwords
        )
        return status, pair_up(data, tuples)

    def write(self, lba: int, blocks: list[Block], checks: int = 0, apptag: int = 0) -> int:
        return self._submit(_WRITE, lba, data_of(blocks), tuples_of(blocks), checks, apptag)[0]

    def read(
        self, lba: int, count: int, checks: int = 0, apptag: int = 0
    ) -> tuple[int, list[Block]]:
        data, tuples = bytes(count * self._sector_size), bytes(count * TUPLE.size)
        return self._submit(_READ, lba, data, tuples, checks, apptag)


def stored(disk: Disk, lba: int, count: int) -> list[Block]:
    """Returns what the target's medium holds."""
    backing, size = disk.backing, disk.medium.sector_size
    if disk.medium.backing == "file":
        guest, path = backing.guest, backing.path
        return pair_up(
            guest.call(files.read_at, path, lba * size, count * size),
            guest.call(files.read_at, f"{path}.protection", lba * TUPLE.size, count * TUPLE.size),
        )
    status, blocks = Namespace(backing, size).read(lba, count)
    assert status == 0
    return blocks


def expect_stored(disk: Disk, lba: int, blocks: list[Block]) -> None:
    assert stored(disk, lba, len(blocks)) == blocks


def rot(disk: Disk, lba: int) -> None:
    """Flips a bit of a block's data on the medium."""
    backing, size = disk.backing, disk.medium.sector_size
    block = stored(disk, lba, 1)[0].flipped("data")
    if disk.medium.backing == "file":
        backing.guest.call(files.write, backing.path, block.data, 0, lba * size)
    else:
        assert Namespace(backing, size).write(lba, [block]) == 0


def expect_file_tuples(storage: Storage, pi_type: int, sector_size: int, length: int) -> None:
    """A file of LIO's has right tuples, for at least so many bytes."""
    data, tuples = (storage.guest.read_bytes(storage.path + end) for end in ("", ".protection"))
    assert count_file_tuples(data, tuples, pi_type, sector_size) * sector_size >= length
