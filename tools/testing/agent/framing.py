# SPDX-License-Identifier: GPL-2.0
"""Messages of plain values over a byte stream."""

import marshal
import os
from typing import Any

_HEADER_SIZE = 4


def _read(fd: int, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (piece := os.read(fd, size - len(data))):
            raise EOFError
        data += piece
    return bytes(data)


def send(fd: int, message: tuple[Any, ...]) -> None:
    body = marshal.dumps(message)
    rest = memoryview(len(body).to_bytes(_HEADER_SIZE) + body)
    while rest:
        rest = rest[os.write(fd, rest) :]


def receive(fd: int) -> tuple[Any, ...]:
    return tuple(marshal.loads(_read(fd, int.from_bytes(_read(fd, _HEADER_SIZE)))))
