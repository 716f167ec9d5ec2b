# SPDX-License-Identifier: GPL-2.0
"""Files, and those of sysfs and its kin."""

import glob
import os
from contextlib import suppress

_CHUNK = 1 << 16


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_at(path: str, offset: int, length: int) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), length, offset)


def find(*patterns: str) -> list[str]:
    return sorted(path for pattern in patterns for path in glob.glob(pattern))


def read_each(pattern: str) -> dict[str, bytes]:
    """Leaves out the files that cannot be read, such as those of a device that is going."""
    contents = {}
    for path in find(pattern):
        with suppress(OSError):
            contents[path] = read(path)
    return contents


def write(path: str, data: bytes, flags: int = os.O_CREAT | os.O_TRUNC, offset: int = 0) -> None:
    # open() would seek to append, which some of the kernel's files refuse.
    fd = os.open(path, os.O_WRONLY | flags, 0o644)
    try:
        if offset:
            os.lseek(fd, offset, os.SEEK_SET)
        while data:
            data = data[os.write(fd, data) :]
    finally:
        os.close(fd)


def drain(fd: int) -> list[bytes]:
    """Returns what can be read without waiting, from a file that was opened so."""
    pieces = []
    with suppress(BlockingIOError):
        while piece := os.read(fd, _CHUNK):
            pieces.append(piece)
    return pieces


def empty(folder: str) -> None:
    """Removes all below it that can be. In configfs one object may hold another, in any order."""
    removed = True
    while removed:
        removed = False
        for parent, folders, files in os.walk(folder, topdown=False):
            for name in folders + ([] if folder.startswith("/sys/") else files):
                path = f"{parent}/{name}"
                with suppress(OSError):
                    (os.unlink if name in files or os.path.islink(path) else os.rmdir)(path)
                    removed = True
