# SPDX-License-Identifier: GPL-2.0
"""Several I/Os in one system call, so that the block layer merges them."""

import ctypes
import functools
import mmap
import os
import struct
from typing import NamedTuple

from .system_calls import address_of, system_call

_IO_SETUP, _IO_GETEVENTS, _IO_SUBMIT, _IO_URING_SETUP, _IO_URING_ENTER = 206, 208, 209, 425, 426
_DEPTH = 64

# struct iocb: cookie, opcode, file, buffer, length, offset. struct io_event: cookie, result.
_IOCB, _EVENT = struct.Struct("=Q8xH2xIQQq16x"), struct.Struct("=Q8xq8x")

# struct io_uring_sqe: opcode, file, offset, buffer, length, cookie, attribute, its type.
_SQE, _CQE = struct.Struct("=B3xiQQI4xQ8xQQ"), struct.Struct("=Qi4x")
# struct io_uring_attr_pi: checks, length, buffer, first reference tag.
_PI = struct.Struct("=H2xIQQ8x")
# struct io_uring_params: flags, and the offsets of both rings' tails and of the completions.
_PARAMS = struct.Struct("=8xI32xI36xI12xI16x")
_OP_NOP, _OP_READ, _OP_WRITE = 0, 22, 23
_NO_SQARRAY, _OFF_SQES, _GETEVENTS, _ATTR_PI = 1 << 16, 0x10000000, 1, 1
CHECK_GUARD, CHECK_REFTAG = 1, 2


class Request(NamedTuple):
    is_write: bool
    fd: int
    address: int
    length: int
    offset: int


class Tuples(NamedTuple):
    checks: int
    length: int
    address: int
    first_reftag: int


def _wait(number: int, *arguments: int) -> int:
    """A system call that may end early: closing an io_uring interrupts it like a signal."""
    try:
        return system_call(number, *arguments)
    except InterruptedError:
        return 0


@functools.cache
def _aio_context() -> int:
    context = ctypes.c_long()
    system_call(_IO_SETUP, _DEPTH, ctypes.addressof(context))
    return context.value


def submit(requests: list[Request]) -> list[int]:
    """Return each request's length or negative errno. They start in order."""
    count = len(requests)
    iocbs = [bytearray(_IOCB.pack(index, *each)) for index, each in enumerate(requests)]
    pointers = (ctypes.c_void_p * count)(*map(address_of, iocbs))
    events = bytearray(count * _EVENT.size)
    started = system_call(_IO_SUBMIT, _aio_context(), count, ctypes.addressof(pointers))
    assert started == count
    ended = 0
    while left := count - ended:
        place = address_of(events) + ended * _EVENT.size
        ended += _wait(_IO_GETEVENTS, _aio_context(), left, left, place, 0)
    return [result for _, result in sorted(_EVENT.iter_unpack(events))]


def submit_with_tuples(requests: list[Request], tuples: list[Tuples]) -> list[int]:
    """Like submit(), but with the caller's tuples, which leaves all checks to the devices."""
    # The last is a NOP, since io_uring holds nothing back for merging in a call of two.
    count = len(requests) + 1
    attributes = [bytearray(_PI.pack(*each)) for each in tuples]
    params = bytearray(_PARAMS.pack(_NO_SQARRAY, 0, 0, 0))
    ring = system_call(_IO_URING_SETUP, _DEPTH, address_of(params))
    try:
        _, tail, ended, completions = _PARAMS.unpack(params)
        with (
            mmap.mmap(ring, completions + count * _CQE.size) as rings,
            mmap.mmap(ring, count * _SQE.size, offset=_OFF_SQES) as entries,
        ):
            for index, (is_write, fd, address, length, offset) in enumerate(requests):
                opcode, pi = _OP_WRITE if is_write else _OP_READ, address_of(attributes[index])
                entries.write(_SQE.pack(opcode, fd, offset, address, length, index, pi, _ATTR_PI))
            entries.write(_SQE.pack(_OP_NOP, 0, 0, 0, 0, len(requests), 0, 0))
            struct.pack_into("=I", rings, tail, count)
            started = system_call(_IO_URING_ENTER, ring, count, 0, 0, 0, 0)
            assert started == count
            while struct.unpack_from("=I", rings, ended) != (count,):
                _wait(_IO_URING_ENTER, ring, 0, count, _GETEVENTS, 0, 0)
            return [result for _, result in sorted(_CQE.iter_unpack(rings[completions:]))[:-1]]
    finally:
        os.close(ring)
