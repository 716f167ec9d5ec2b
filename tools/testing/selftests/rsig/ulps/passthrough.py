# SPDX-License-Identifier: GPL-2.0
"""NVMe commands whose tuples and checks are the caller's, not the block layer's."""

import fcntl
import mmap
import os
import struct
from pathlib import Path

from .blocks import TUPLE, Block, data_of, pair_up, tuples_of
from .submit import address_of

CHECK_APPTAG = 1 << 27

_IOCTL_ID, _IOCTL_IO_CMD = 0x4E40, 0xC0484E43
_WRITE, _READ = 1, 2
# struct nvme_passthru_cmd: opcode, nsid, the two buffers and their lengths, dwords 10 to 15.
_COMMAND = struct.Struct("=B3xI8xQQIIQI4xII8x")


class Namespace:
    def __init__(self, path: Path, sector_size: int) -> None:
        self._path, self._sector_size = path, sector_size

    def _submit(
        self, opcode: int, lba: int, data: bytes, tuples: bytes, checks: int, apptag: int
    ) -> tuple[int, list[Block]]:
        fd = os.open(self._path, os.O_RDWR)
        with mmap.mmap(-1, len(data)) as payload, mmap.mmap(-1, len(tuples)) as metadata:
            payload[:], metadata[:] = data, tuples
            buffers = (address_of(metadata), address_of(payload), len(tuples), len(data))
            dwords = (lba, checks | (len(tuples) // TUPLE.size - 1), lba, 0xFFFF << 16 | apptag)
            try:
                command = _COMMAND.pack(opcode, fcntl.ioctl(fd, _IOCTL_ID), *buffers, *dwords)
                status = fcntl.ioctl(fd, _IOCTL_IO_CMD, bytearray(command))
            finally:
                os.close(fd)
            return status, pair_up(payload[:], metadata[:])

    def write(self, lba: int, blocks: list[Block], checks: int = 0, apptag: int = 0) -> int:
        """Return the NVMe status."""
        return self._submit(_WRITE, lba, data_of(blocks), tuples_of(blocks), checks, apptag)[0]

    def read(
        self, lba: int, count: int, checks: int = 0, apptag: int = 0
    ) -> tuple[int, list[Block]]:
        """Return the NVMe status and what arrived."""
        data, tuples = bytes(count * self._sector_size), bytes(count * TUPLE.size)
        return self._submit(_READ, lba, data, tuples, checks, apptag)
