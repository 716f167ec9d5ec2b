# SPDX-License-Identifier: GPL-2.0
"""For the system calls that Python lacks."""

import ctypes
import mmap
import os

_libc = ctypes.CDLL(None, use_errno=True)


def address_of(buffer: mmap.mmap | bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def system_call(number: int, *arguments: int) -> int:
    result: int = _libc.syscall(*map(ctypes.c_long, (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
