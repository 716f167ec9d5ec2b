# SPDX-License-Identifier: GPL-2.0
"""QEMU's namespaces with 64-bit guards or long metadata, and a few blocks on each."""

import os
import random
from collections.abc import Iterator, Sequence

from vm.disks import Namespace

from ..agent import direct_io
from ..harness.guest import Guest
from ..harness.waiting import eventually
from .blocks import data_of, protect, tuples_of
from .disk import Storage, await_qemu_namespace, expect_same
from .transfer import Blocks, Domain, Flags, Format

WRITE, READ = 1, 2
PRACT = 1 << 29
CHECKS = {"guard": 1 << 28, "apptag": 1 << 27, "reftag": 1 << 26}
STATUS = {"guard": 0x282, "apptag": 0x283, "reftag": 0x284}
COUNT, VICTIM, APP_TAG = 5, 3, 0x1234
# Within a command it carries out of the low 32 bits, or wraps if it has no more.
WIDE_TAG = 0xA1B2_FFFF_FFFE


def flipped(content: bytes, place: int) -> bytes:
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


class Drive:
    """A namespace, a place on it, and the same format in rsig's terms."""

    def __init__(self, storage: Storage, namespace: Namespace, lba: int) -> None:
        self.storage, self.namespace, self.lba = storage, namespace, lba
        self.size = namespace.block_size
        is_wide = namespace.guard_bits == 64
        self.tag = lba if namespace.pi_type == 1 else WIDE_TAG if is_wide else 0xFEDC_BA98
        self.domain = Domain(
            Format.NVME_64 if is_wide else Format.T10_CRC,
            Flags.REF_REMAP * (namespace.pi_type != 3) | Flags.TUPLE_FIRST * namespace.tuple_first,
            self.size,
            namespace.metadata_size,
            APP_TAG,
            ref_tag=self.tag,
        )
        # Type 3 has no reference tag to check.
        self.checked = [name for name in CHECKS if name != "reftag" or namespace.pi_type != 3]

    def command(self, opcode: int, blocks: Blocks, flags: int) -> tuple[int, Blocks]:
        dwords = (self.lba, flags | COUNT - 1, self.tag & 0xFFFF_FFFF, 0xFFFF << 16 | APP_TAG)
        status, data, meta = self.storage.guest.call(
            direct_io.nvme_command, self.storage.path, opcode, *blocks, dwords, self.tag >> 32
        )
        # Without the bit that forbids a retry.
        return status & 0x7FF, Blocks(data, meta)

    def write(self, blocks: Blocks, *checks: str) -> int:
        return self.command(WRITE, blocks, sum(CHECKS[name] for name in checks or self.checked))[0]

    def random_blocks(self) -> Blocks:
        sizes = self.size, self.namespace.metadata_size
        return Blocks(*(random.randbytes(COUNT * size) for size in sizes))

    def protected_by_qemu(self) -> Blocks:
        """The metadata outside the tuples is random."""
        blocks = self.random_blocks()
        assert self.command(WRITE, blocks, PRACT)[0] == 0
        status, stored = self.command(READ, self.random_blocks(), 0)
        assert status == 0
        expect_same(stored.data, blocks.data)
        return stored

    def field_at(self, field: str) -> slice:
        """Returns the victim's field, as a slice of the metadata."""
        namespace, guard = self.namespace, self.namespace.guard_bits // 8
        start = VICTIM * namespace.metadata_size
        start += 0 if namespace.tuple_first else namespace.spare_size
        edges = {"guard": 0, "apptag": guard, "reftag": guard + 2}
        ends = {"guard": guard, "apptag": guard + 2, "reftag": namespace.tuple_size}
        return slice(start + edges[field], start + ends[field])

    def value(self, blocks: Blocks, field: str) -> int:
        return int.from_bytes(blocks.meta[self.field_at(field)])

    def damages(self, blocks: Blocks) -> Iterator[tuple[str, Blocks]]:
        """Yields each field that should then be wrong, with the blocks and one flipped bit."""
        yield "guard", blocks._replace(data=flipped(blocks.data, VICTIM * self.size + 77))
        for field in self.checked:
            # The top byte is what a 32-bit value would lose.
            for place in self.field_at(field).start, self.field_at(field).stop - 1:
                yield field, blocks._replace(meta=flipped(blocks.meta, place))
        if self.namespace.spare_size and not self.namespace.tuple_first:
            yield "guard", self.with_other_spare_byte(blocks)

    def with_other_spare_byte(self, blocks: Blocks) -> Blocks:
        namespace = self.namespace
        place = VICTIM * namespace.metadata_size + namespace.tuple_size * namespace.tuple_first
        return blocks._replace(meta=flipped(blocks.meta, place))

    def t10_blocks(self) -> tuple[Blocks, Domain]:
        """Returns plain T10 blocks by ISA-L, whose tags are not the drive's, and their domain."""
        blocks = [protect(random.randbytes(self.size), 900 + index, 7) for index in range(COUNT)]
        domain = Domain(Format.T10_CRC, Flags.REF_REMAP, self.size, 8, 7, ref_tag=900)
        return Blocks(data_of(blocks), tuples_of(blocks)), domain


def attach(guest: Guest, namespaces: Sequence[Namespace]) -> list[Storage]:
    """They are detached after the case."""
    first = Storage(guest, await_qemu_namespace(guest, 1))
    folder = guest.call(os.path.realpath, f"{first.sysfs}/device")
    (name,) = [name for name in guest.names(f"{folder}/nvme*", folder) if name[4:].isdigit()]
    controller_id = int(guest.read(f"/sys/class/nvme/{name}/cntlid"))

    def change(attached: bool) -> None:
        for namespace in namespaces:
            arguments = f"/dev/{name}", controller_id, namespace.nsid, attached
            assert guest.call(direct_io.set_nvme_attachment, *arguments) == 0

    def detach(storages: list[Storage]) -> None:
        change(attached=False)
        eventually(lambda: not guest.find(*(storage.sysfs for storage in storages)))

    change(attached=True)
    storages = [Storage(guest, await_qemu_namespace(guest, each.nsid)) for each in namespaces]
    guest.defer(detach, storages)
    return storages
