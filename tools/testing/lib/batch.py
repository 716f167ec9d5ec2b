# SPDX-License-Identifier: GPL-2.0
"""Separate, adjacent I/Os that become one command, and what became of each."""

import random
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..agent import merged_io
from ..agent.submit import CHECK_GUARD, CHECK_REFTAG
from .blocks import TUPLE, data_of, protect, tuples_of
from .disk import Disk
from .medium import stored


class Verdict(NamedTuple):
    """Indexes of I/Os."""

    failed: list[int]
    # Successful, but a write is not on the medium, or a read has other data than was written.
    wrong: list[int]


class Batch:
    def __init__(
        self,
        disk: Disk,
        lba: int,
        counts: list[int],
        *,
        own_tuples: bool = False,
        writes_whole: bool = False,
    ) -> None:
        """Fills the range that I/Os of these numbers of blocks will cover.

        With own_tuples, each I/O brings tuples that have a CRC, and the block layer checks none.
        With writes_whole, a write is a single I/O.
        """
        self.disk, self.lba, self.blocks = disk, lba, sum(counts)
        self._size, self._own_tuples = disk.medium.sector_size, own_tuples
        self._read_counts, self._write_counts = counts, [self.blocks] if writes_whole else counts
        self._data = b""
        assert self.write() == Verdict([], [])

    def _merges(self, of_writes: bool) -> int:
        return int(self.disk.guest.read(f"{self.disk.queue}/stat").split()[5 if of_writes else 1])

    def _transfer(
        self, is_write: bool, data: bytes, tuples: bytes, change: tuple[int, bytes] | None = None
    ) -> tuple[list[int], bytes]:
        disk, merges = self.disk, self._merges(is_write)
        counts = self._write_counts if is_write else self._read_counts
        checks = CHECK_GUARD | (CHECK_REFTAG if disk.medium.pi_type == 1 else 0)
        own = (tuples, checks) if tuples else None
        answer = disk.guest.call(
            merged_io.transfer, disk.path, is_write, self.lba, counts, data, own, change
        )
        assert self._merges(is_write) - merges == len(counts) - 1
        return answer

    def _judge(self, counts: list[int], results: list[int], found: bytes) -> Verdict:
        verdict = Verdict([], [])
        parts = pairwise(accumulate(counts, initial=0))
        for index, ((start, stop), result) in enumerate(zip(parts, results, strict=True)):
            place = slice(start * self._size, stop * self._size)
            if result < 0:
                verdict.failed.append(index)
            elif result != len(self._data[place]) or found[place] != self._data[place]:
                verdict.wrong.append(index)
        return verdict

    def write(self, changing: int | None = None) -> Verdict:
        """Writes new data. The block "changing" changes in memory once it has its guard."""
        blocks = [protect(random.randbytes(self._size), self.lba + i) for i in range(self.blocks)]
        self._data = data_of(blocks)
        change = None if changing is None else (changing, blocks[changing].flipped("data").data[:1])
        tuples = tuples_of(blocks) if self._own_tuples else b""
        results, _ = self._transfer(True, self._data, tuples, change)
        found = data_of(stored(self.disk, self.lba, self.blocks))
        return self._judge(self._write_counts, results, found)

    def read(self, *, own_tuples: bool = False) -> Verdict:
        tuples = bytes(self.blocks * TUPLE.size) if own_tuples or self._own_tuples else b""
        results, found = self._transfer(False, bytes(len(self._data)), tuples)
        return self._judge(self._read_counts, results, found)
