# SPDX-License-Identifier: GPL-2.0
"""Separate, adjacent I/Os that become one command, and what became of each."""

import mmap
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import NamedTuple

from .blocks import TUPLE, data_of, protect, tuples_of
from .cases import expect
from .disk import Disk
from .submit import (
    CHECK_GUARD,
    CHECK_REFTAG,
    Request,
    Tuples,
    address_of,
    submit,
    submit_with_tuples,
)


class Verdict(NamedTuple):
    """Indexes of I/Os."""

    failed: list[int]
    # Successful, but a write is not on the medium, or a read has other data than was written.
    wrong: list[int]


class _Buffer:
    """Memory with one item for each block, in which the first I/O ends with a page."""

    def __init__(self, content: bytes, item_size: int, first: range) -> None:
        self._start, self._item_size = -len(first) * item_size % mmap.PAGESIZE, item_size
        self._memory = mmap.mmap(-1, self._start + len(content))
        # This also spares the I/Os a page fault, whose sleep would end the merging.
        self._memory[self._start :] = content

    def address(self, block: int) -> int:
        return address_of(self._memory) + self._start + block * self._item_size

    def content(self) -> bytes:
        return self._memory[self._start :]


class Batch:
    def __init__(
        self, disk: Disk, lba: int, counts: list[int], *, own_tuples: bool = False
    ) -> None:
        """Fill the range that I/Os of these numbers of blocks will cover.

        With own_tuples, each I/O brings tuples that have a CRC, and the block layer checks none.
        """
        self.disk, self.lba, self.blocks = disk, lba, sum(counts)
        self._size, self._own_tuples = disk.medium.sector_size, own_tuples
        self._parts = [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self._data = b""
        expect("a clean write's verdict", self.write(), Verdict([], []))

    @contextmanager
    def _merging(self, is_write: bool, buffer: _Buffer) -> Iterator[list[Request]]:
        fd, size = os.open(self.disk.path, os.O_RDWR | os.O_DIRECT), self._size
        try:
            merges = self.disk.merges(is_write)
            yield [
                Request(is_write, fd, buffer.address(p[0]), len(p) * size, (self.lba + p[0]) * size)
                for p in self._parts
            ]
            merges = self.disk.merges(is_write) - merges
            expect("the number of merges", merges, len(self._parts) - 1)
            if is_write:
                os.fsync(fd)
        finally:
            os.close(fd)

    def _submit_with_tuples(self, requests: list[Request], content: bytes) -> list[int]:
        buffer = _Buffer(content, TUPLE.size, self._parts[0])
        checks = CHECK_GUARD | (CHECK_REFTAG if self.disk.medium.pi_type == 1 else 0)
        tuples = [
            Tuples(checks, len(part) * TUPLE.size, buffer.address(part[0]), self.lba + part[0])
            for part in self._parts
        ]
        return submit_with_tuples(requests, tuples)

    def _judge(self, results: list[int], found: bytes) -> Verdict:
        verdict = Verdict([], [])
        for index, (part, result) in enumerate(zip(self._parts, results, strict=True)):
            place = slice(part.start * self._size, part.stop * self._size)
            if result < 0:
                verdict.failed.append(index)
            elif result != len(self._data[place]) or found[place] != self._data[place]:
                verdict.wrong.append(index)
        return verdict

    def write(self, changing: int | None = None) -> Verdict:
        """Write new data. The block "changing" changes in memory once it has its guard."""
        blocks = [protect(random.randbytes(self._size), self.lba + i) for i in range(self.blocks)]
        self._data = data_of(blocks)
        buffer = _Buffer(self._data, self._size, self._parts[0])
        with (
            open(os.memfd_create("change"), "wb", buffering=0) as source,
            self._merging(True, buffer) as requests,
        ):
            changes = []
            if changing is not None:
                source.write(blocks[changing].flipped("data").data)
                changes = [Request(False, source.fileno(), buffer.address(changing), 1, 0)]
            if self._own_tuples:
                if changes:
                    submit(changes)
                results = self._submit_with_tuples(requests, tuples_of(blocks))
            else:
                # A change ends at once, while the writes still wait in the task's plug.
                results = submit(requests + changes)[: len(requests)]
        return self._judge(results, data_of(self.disk.stored(self.lba, self.blocks)))

    def read(self, *, own_tuples: bool = False) -> Verdict:
        buffer = _Buffer(bytes(len(self._data)), self._size, self._parts[0])
        with self._merging(False, buffer) as requests:
            if own_tuples or self._own_tuples:
                results = self._submit_with_tuples(requests, bytes(self.blocks * TUPLE.size))
            else:
                results = submit(requests)
        return self._judge(results, buffer.content())
