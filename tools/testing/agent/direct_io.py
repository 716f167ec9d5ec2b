# SPDX-License-Identifier: GPL-2.0
"""I/O that bypasses the page cache. Offsets and lengths are in bytes."""

import errno
import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from .system_calls import address_of, system_call

_MIB = 1 << 20
_IOCTL, _NVME_IOCTL_ID, _NVME_IOCTL_IO_CMD = 16, 0x4E40, 0xC0484E43
_NVME_IOCTL_ADMIN_CMD, _NVME_ATTACHMENT = 0xC0484E41, 0x15
# struct nvme_passthru_cmd: opcode, nsid, dword 3, two buffers and their lengths, dwords 10 to 15.
_NVME_COMMAND = struct.Struct("=B3xI4xIQQIIQI4xII8x")


@contextmanager
def opened(path: str, flags: int = os.O_RDWR | os.O_DIRECT) -> Iterator[int]:
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def _move(fd: int, is_write: bool, buffer: mmap.mmap, offset: int) -> None:
    if (os.pwritev if is_write else os.preadv)(fd, [buffer], offset) != len(buffer):
        raise OSError(errno.ENODATA, "the transfer was short")


def write(path: str, offset: int, data: bytes) -> None:
    with opened(path) as fd, mmap.mmap(-1, len(data)) as buffer:
        buffer[:] = data
        _move(fd, True, buffer, offset)


def read(path: str, offset: int, length: int) -> bytes:
    with opened(path, os.O_RDONLY | os.O_DIRECT) as fd, mmap.mmap(-1, length) as buffer:
        _move(fd, False, buffer, offset)
        return buffer[:]


def keep_moving(path: str, is_write: bool, mebibytes: list[int], stop_file: str) -> None:
    """Goes over these parts of a disk until an I/O fails, or the file exists."""
    with mmap.mmap(-1, _MIB) as buffer:
        while True:
            with opened(path) as fd:
                for mebibyte in mebibytes:
                    _move(fd, is_write, buffer, mebibyte * _MIB)
                    if os.path.exists(stop_file):
                        return


def nvme_command(
    path: str,
    opcode: int,
    data: bytes,
    tuples: bytes,
    dwords: tuple[int, int, int, int],
    dword3: int = 0,
) -> tuple[int, bytes, bytes]:
    """Takes dwords 10 with 11, 12, 14 and 15. Returns the status, and both buffers as they end."""
    with (
        opened(path, os.O_RDWR) as fd,
        mmap.mmap(-1, len(data)) as payload,
        mmap.mmap(-1, len(tuples)) as metadata,
    ):
        payload[:], metadata[:] = data, tuples
        buffers = (address_of(metadata), address_of(payload), len(tuples), len(data))
        nsid = system_call(_IOCTL, fd, _NVME_IOCTL_ID)
        command = bytearray(_NVME_COMMAND.pack(opcode, nsid, dword3, *buffers, *dwords))
        status = system_call(_IOCTL, fd, _NVME_IOCTL_IO_CMD, address_of(command))
        return status, payload[:], metadata[:]


def set_nvme_attachment(controller: str, controller_id: int, nsid: int, attached: bool) -> int:
    """Attaches or detaches a namespace. Returns the status."""
    with opened(controller, os.O_RDWR) as fd, mmap.mmap(-1, 4096) as controllers:
        struct.pack_into("<HH", controllers, 0, 1, controller_id)
        buffers = (0, address_of(controllers), 0, len(controllers))
        fields = (_NVME_ATTACHMENT, nsid, 0, *buffers, int(not attached), 0, 0, 0)
        command = bytearray(_NVME_COMMAND.pack(*fields))
        return system_call(_IOCTL, fd, _NVME_IOCTL_ADMIN_CMD, address_of(command))
