# SPDX-License-Identifier: GPL-2.0
"""Blocks with their tuples, as a medium should hold them. ISA-L computes the guards."""

import ctypes
import struct
from collections.abc import Iterable
from typing import NamedTuple, Self

TUPLE = struct.Struct(">HHI")

_crc = ctypes.CDLL("libisal.so.2").crc16_t10dif
_crc.argtypes = (ctypes.c_uint16, ctypes.c_char_p, ctypes.c_uint64)
_crc.restype = ctypes.c_uint16


class Block(NamedTuple):
    guard: int
    apptag: int
    reftag: int
    data: bytes

    def flipped(self, field: str) -> Self:
        """Return the block as the injector leaves it."""
        if field == "data":
            return self._replace(data=bytes([self.data[0] ^ 1]) + self.data[1:])
        return self._replace(**{field: getattr(self, field) ^ 1})

    def __repr__(self) -> str:
        return f"{self.guard:04x}/{self.apptag:04x}/{self.reftag:08x}/{self.data[:4].hex()}..."


def protect(data: bytes, reftag: int, apptag: int = 0) -> Block:
    return Block(_crc(0, data, len(data)), apptag, reftag, data)


def with_flip(blocks: list[Block], index: int, field: str) -> list[Block]:
    return [*blocks[:index], blocks[index].flipped(field), *blocks[index + 1 :]]


def data_of(blocks: Iterable[Block]) -> bytes:
    return b"".join(block.data for block in blocks)


def tuples_of(blocks: Iterable[Block]) -> bytes:
    return b"".join(TUPLE.pack(block.guard, block.apptag, block.reftag) for block in blocks)


def pair_up(data: bytes, tuples: bytes) -> list[Block]:
    size = len(data) * TUPLE.size // len(tuples)
    return [
        Block(guard, apptag, reftag, data[index * size : (index + 1) * size])
        for index, (guard, apptag, reftag) in enumerate(TUPLE.iter_unpack(tuples))
    ]


def expect_right_tuple(block: Block, lba: int, pi_type: int = 1) -> None:
    wanted = protect(block.data, lba if pi_type == 1 else block.reftag)
    for field in "guard", "apptag", "reftag":
        found, right = getattr(block, field), getattr(wanted, field)
        if found != right:
            raise AssertionError(f"block {lba}: {field} is {found:#x}, not {right:#x}")


def count_file_tuples(data: bytes, tuples: bytes, pi_type: int, sector_size: int) -> int:
    """Checks a file of LIO's against its .protection file. Returns how many blocks have a tuple.

    Only a block of zeroes may be marked as unchecked.
    """
    assert len(tuples) * sector_size == len(data) * TUPLE.size
    unchecked = Block(0xFFFF, 0xFFFF, 0xFFFFFFFF, bytes(sector_size))
    written = {lba: block for lba, block in enumerate(pair_up(data, tuples)) if block != unchecked}
    for lba, block in written.items():
        expect_right_tuple(block, lba, pi_type)
    return len(written)
