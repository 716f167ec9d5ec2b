# SPDX-License-Identifier: GPL-2.0
"""The ULPs' faults that end in wrong data, each with what it gives uncured and cured."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from .batch import Batch, Verdict
from .disk import Medium
from .link import Link
from .medium import rot, stored
from .traced_disk import COUNT, LBA, VICTIM, TracedDisk

LARGE_FILE = Medium("file", 1, 4096)


def tags_without_write_generate(disk: TracedDisk) -> list[int]:
    disk.set_integrity(write_generate=False, read_verify=True)
    disk.written_blocks()
    return [block.reftag for block in stored(disk, LBA, COUNT)]


def merged_writes_damaged_on_the_wire(disk: TracedDisk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    with disk.corrupting_write(), disk.link.rising(sig_guard_errors=1):
        return batch.write()


def merged_writes_changed_in_memory(disk: TracedDisk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    # The initiator finds it first, and the target again.
    with disk.link.rising(sig_guard_errors=2):
        return batch.write(changing=VICTIM)


def _damaged_reads(disk: TracedDisk, own_tuples: bool) -> Verdict:
    # ib_iser turns block 1 + 2 into 8 + 2.
    batch = Batch(disk, 1, [1] * 10)
    with disk.corrupting_read(side="receive"), disk.link.rising(sig_guard_errors=1):
        return batch.read(own_tuples=own_tuples)


def large_sector_reads(disk: TracedDisk) -> list[int]:
    verdict = _damaged_reads(disk, own_tuples=False)
    assert VICTIM in verdict.failed
    return verdict.wrong


def large_sector_reads_with_own_tuples(disk: TracedDisk) -> list[int]:
    return _damaged_reads(disk, own_tuples=True).wrong


def unverified_reads_of_a_rotten_file(disk: TracedDisk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    rot(disk, LBA + VICTIM)
    # Like an initiator without PI, it cannot tell that nothing has arrived.
    disk.set_integrity(write_generate=True, read_verify=False)
    return batch.read()


def the_same_with_descriptor_sense(disk: TracedDisk) -> Verdict:
    """LIO uses that format for LUNs of over 2^32 blocks. The initiator need not know the size."""
    guest = disk.guest
    (control,) = guest.find("/sys/kernel/config/target/core/fileio_*/*/control")
    guest.log.outwait_rate_limit(" error, dev ")
    log = guest.log.watch()
    guest.write(control, f"fd_dev_size={disk.medium.sector_size << 33}")
    verdict = unverified_reads_of_a_rotten_file(disk)
    guest.write(control, f"fd_dev_size={guest.call(os.path.getsize, disk.backing.path)}")
    assert log.lines(re.escape("Aborted Command [current] [descriptor]"))
    return verdict


def logged_sectors(disk: TracedDisk) -> list[int]:
    """Returns where ib_isert and ib_iser say that the same block went bad."""
    blocks = disk.written_blocks()
    log = disk.guest.log.watch()
    with disk.corrupting_write():
        disk.write_blocks(LBA, blocks)
    with disk.corrupting_read():
        disk.read_blocks()
    sectors = re.findall(r"PI error .* at sector (\w+)", "\n".join(log.lines()))
    return [int(sector, 16) for sector in sectors]


def expect_answer_without_a_buffer(disk: TracedDisk, answer: str) -> None:
    """nvme(1) says this of a write and a read that have no data, and the disk goes on."""
    for opcode in 1, 2:
        result = disk.guest.attempt(f"nvme io-passthru {disk} --namespace-id=1 --opcode={opcode}")
        assert result.status == 1
        assert answer in result.errors
    Batch(disk, LBA, [COUNT])


class Fault(NamedTuple):
    probe: Callable[[TracedDisk], object]
    transport: str
    medium: Medium
    uncured: object
    cured: object
    # The counter of the quirk that cures it.
    quirk: str

    def __str__(self) -> str:
        return self.probe.__name__

    def expect(self, link: Link, result: object, quirks: str) -> None:
        disk = TracedDisk(link, self.transport, self.medium, quirks=quirks)
        meter = link.meter()
        assert self.probe(disk) == result
        assert bool(meter[self.quirk]) == (quirks == "on")


_TAGS = [LBA] * COUNT, [*range(LBA, LBA + COUNT)]
# Uncured, the I/Os before the bad block succeed.
_MERGED = Verdict([2, 3], [0, 1]), Verdict([0, 1, 2, 3], [])
_OFFSETS, _SENSE = "quirk_error_offsets", "quirk_sense_lbas"
FAULTS = (
    Fault(tags_without_write_generate, "nvme", Medium(), *_TAGS, "quirk_type1_tags"),
    Fault(merged_writes_damaged_on_the_wire, "iser", Medium(), *_MERGED, _OFFSETS),
    Fault(merged_writes_changed_in_memory, "iser", Medium(), *_MERGED, _OFFSETS),
    # Even without the quirk, the block layer finds the spoilt guard.
    Fault(large_sector_reads, "iser", LARGE_FILE, [], [], _OFFSETS),
    Fault(large_sector_reads_with_own_tuples, "iser", LARGE_FILE, [VICTIM], [], _OFFSETS),
    Fault(unverified_reads_of_a_rotten_file, "iser", LARGE_FILE, *_MERGED, _SENSE),
    Fault(the_same_with_descriptor_sense, "iser", LARGE_FILE, *_MERGED, _SENSE),
)
