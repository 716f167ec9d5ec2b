# SPDX-License-Identifier: GPL-2.0
"""Separate, adjacent I/Os, submitted so that the block layer merges them."""

import mmap
import os
from itertools import accumulate, pairwise

from .direct_io import opened
from .submit import Request, Tuples, submit, submit_with_tuples
from .system_calls import address_of

_TUPLE_SIZE = 8


class _Buffer:
    """Memory with one item for each block, in which the first I/O ends with a page."""

    def __init__(self, content: bytes, item_size: int, first_count: int) -> None:
        self._start, self._item_size = -first_count * item_size % mmap.PAGESIZE, item_size
        self._memory = mmap.mmap(-1, self._start + len(content))
        # This also spares the I/Os a page fault, whose sleep would end the merging.
        self._memory[self._start :] = content

    def address(self, block: int) -> int:
        return address_of(self._memory) + self._start + block * self._item_size

    def content(self) -> bytes:
        return self._memory[self._start :]


def transfer(
    path: str,
    is_write: bool,
    lba: int,
    counts: list[int],
    data: bytes,
    own_tuples: tuple[bytes, int] | None,
    change: tuple[int, bytes] | None,
) -> tuple[list[int], bytes]:
    """Makes an I/O for each count of blocks. Returns their results, and the buffer as it ends.

    own_tuples are the tuples and the checks to ask for. A change is a block, and the bytes that
    it starts with once it has its guard.
    """
    size = len(data) // sum(counts)
    parts = [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]
    buffer = _Buffer(data, size, counts[0])
    with opened(path) as fd, open(os.memfd_create("change"), "wb", buffering=0) as source:
        requests = [
            Request(is_write, fd, buffer.address(part[0]), len(part) * size, (lba + part[0]) * size)
            for part in parts
        ]
        changes = []
        if change:
            block, start = change
            changes = [Request(False, source.fileno(), buffer.address(block), len(start), 0)]
            source.write(start)

        if own_tuples:
            if changes:
                submit(changes)
            memory, checks = _Buffer(own_tuples[0], _TUPLE_SIZE, counts[0]), own_tuples[1]
            tuples = [
                Tuples(checks, len(part) * _TUPLE_SIZE, memory.address(part[0]), lba + part[0])
                for part in parts
            ]
            results = submit_with_tuples(requests, tuples)
        else:
            # A change ends at once, while the writes still wait in the task's plug.
            results = submit(requests + changes)[: len(requests)]
        if is_write:
            os.fsync(fd)
    return results, buffer.content()
