# SPDX-License-Identifier: GPL-2.0
"""An RDMA device's counters, through netlink: sysfs repeats its last values until the next tick."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

# From <linux/netlink.h> and <rdma/rdma_netlink.h>.
_NETLINK_RDMA, _REQUEST, _DUMP, _ERROR, _DONE = 20, 1, 0x300, 2, 3
_GET_DEVICE, _GET_STATISTICS = 5 << 10 | 1, 5 << 10 | 17
_DEVICE_INDEX, _DEVICE_NAME, _PORT, _COUNTERS, _NAME, _VALUE = 1, 2, 3, 80, 82, 83
_HEADER, _ATTRIBUTE = struct.Struct("=IHH8x"), struct.Struct("=HH")

_indexes: dict[bytes, int] = {}


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        yield kind & 0x3FFF, data[offset + _ATTRIBUTE.size : offset + length]
        offset += length + -length % 4


def _ask(command: int, flags: int, body: bytes = b"") -> Iterator[dict[int, bytes]]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_RDMA) as netlink:
        netlink.send(_HEADER.pack(_HEADER.size + len(body), command, _REQUEST | flags) + body)
        data = b""
        while True:
            data = data or netlink.recv(1 << 16)
            length, kind, _ = _HEADER.unpack_from(data)
            answer, data = data[_HEADER.size : length], data[length:]
            if kind == _DONE:
                return
            if kind == _ERROR:
                error = -struct.unpack_from("=i", answer)[0]
                raise OSError(error, os.strerror(error))
            yield dict(_attributes(answer))


def _look_up_devices() -> None:
    for device in _ask(_GET_DEVICE, _DUMP):
        _indexes[device[_DEVICE_NAME][:-1]] = int.from_bytes(device[_DEVICE_INDEX], "little")


def _statistics(name: bytes) -> dict[int, bytes]:
    port = struct.pack("=HHIHHI", 8, _DEVICE_INDEX, _indexes[name], 8, _PORT, 1)
    return next(_ask(_GET_STATISTICS, 0, port))


def fetch(device: str) -> bytes:
    name = device.encode()
    # The device that had this name may have gone, or been renamed.
    with suppress(KeyError, OSError):
        if (answer := _statistics(name))[_DEVICE_NAME][:-1] == name:
            return answer[_COUNTERS]
    _look_up_devices()
    return _statistics(name)[_COUNTERS]


def parse(table: bytes) -> dict[str, int]:
    """For the host, which is far quicker at it."""
    entries = (dict(_attributes(entry)) for _, entry in _attributes(table))
    return {each[_NAME][:-1].decode(): int.from_bytes(each[_VALUE], "little") for each in entries}
