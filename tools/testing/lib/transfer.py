# SPDX-License-Identifier: GPL-2.0
"""Passes blocks through a signature MR and across a link, by modules/transfer."""

import errno
from enum import IntEnum, IntFlag
from typing import NamedTuple, Self

from ..agent import files
from .link import Link

_MODULE = "rdma_transfer"
_FOLDER = f"/sys/kernel/debug/{_MODULE}"
_MR_SIGNATURE_SOFTWARE = 1 << 3
_FIELDS = ("guard", "apptag", "storagetag", "reftag")


class Format(IntEnum):
    NONE = 0
    T10_CRC = 1
    NVME_64 = 5


class Flags(IntFlag):
    REF_REMAP = 1 << 0
    TUPLE_FIRST = 1 << 4


class Domain(NamedTuple):
    """A struct ib_sig_domain_ex that checks everything."""

    format: int = Format.NONE
    flags: int = 0
    block_size: int = 0
    meta_size: int = 0
    app_tag: int = 0
    storage_tag_bits: int = 0
    storage_tag: int = 0
    ref_tag: int = 0


class Blocks(NamedTuple):
    data: bytes
    meta: bytes = b""

    def interleaved(self, domain: Domain) -> bytes:
        if not domain.format:
            return self.data
        size, meta = domain.block_size, domain.meta_size
        return b"".join(
            self.data[index * size :][:size] + self.meta[index * meta :][:meta]
            for index in range(len(self.data) // size)
        )

    @classmethod
    def from_interleaved(cls, wire: bytes, domain: Domain) -> Self:
        if not domain.format:
            return cls(wire)
        size, stride = domain.block_size, domain.block_size + domain.meta_size
        parts = [wire[start : start + stride] for start in range(0, len(wire), stride)]
        return cls(b"".join(each[:size] for each in parts), b"".join(each[size:] for each in parts))

    def __repr__(self) -> str:
        return f"{len(self.data)} bytes with {self.meta.hex()}"


class BadBlock(NamedTuple):
    field: str
    offset: int
    expected: int
    actual: int


class Transfer:
    """The signature MR is the target's, and the initiator has the wire's bytes."""

    def __init__(self, link: Link) -> None:
        self._guest = guest = link.target.guest
        guest.load(_MODULE, f"netdevs={link.target.netdev},{link.initiator.netdev}")
        guest.defer(guest.unload, _MODULE)
        self._settings: dict[str, int] = {}

    def _set(self, name: str, value: int) -> None:
        if self._settings.get(name, 0) != value:
            self._guest.write(f"{_FOLDER}/{name}", int(value))
            self._settings[name] = value

    def _number(self, name: str) -> int:
        return int(self._guest.read(f"{_FOLDER}/{name}"))

    def _load(self, name: str, length: int) -> bytes:
        return self._guest.call(files.read_at, f"{_FOLDER}/{name}", 0, length)

    def _run(self, outgoing: bool) -> BadBlock | None:
        try:
            self._guest.write(f"{_FOLDER}/run", int(outgoing))
        except OSError as error:
            if error.errno != errno.EILSEQ:
                raise
            field, *values = (self._number(f"bad/{name}") for name in BadBlock._fields)
            return BadBlock(_FIELDS[field], *values)
        return None

    def convert(
        self, blocks: Blocks, source: Domain, result: Domain, outgoing: bool, software: bool
    ) -> tuple[Blocks, BadBlock | None]:
        """The source is memory if the transfer is outgoing, and otherwise the wire."""
        mem, wire = (source, result) if outgoing else (result, source)
        for folder, domain in ("mem", mem), ("wire", wire):
            for name, value in domain._asdict().items():
                self._set(f"{folder}/{name}", value)
        length = len(blocks.data)
        meta_length = length // mem.block_size * mem.meta_size if mem.format else 0
        self._set("data_length", length)
        self._set("meta_length", meta_length)
        self._set("mr_flags", _MR_SIGNATURE_SOFTWARE * software)

        # What an earlier transfer has left must not pass for this one's output.
        stale = Blocks(b"\xa5" * length, b"\xa5" * length)
        memory, peer = (blocks, stale) if outgoing else (stale, blocks)
        self._guest.write(f"{_FOLDER}/data", memory.data)
        self._guest.write(f"{_FOLDER}/meta", memory.meta[:meta_length])
        self._guest.write(f"{_FOLDER}/peer", peer.interleaved(wire))
        bad = self._run(outgoing)
        if outgoing:
            sent = self._load("peer", self._number("wire_length"))
            return Blocks.from_interleaved(sent, wire), bad
        return Blocks(self._load("data", length), self._load("meta", meta_length)), bad
