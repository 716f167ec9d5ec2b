# SPDX-License-Identifier: GPL-2.0
"""The ULPs' faults that end in wrong data, each with what it gives uncured and cured."""

import random
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import device
from .batch import Batch, Verdict
from .blocks import protect
from .cases import expect
from .disk import Disk, Medium
from .log import logged_during
from .suite import Case

LBA, COUNT, VICTIM = 1001, 4, 2
LARGE_FILE = Medium("file", 1, 4096)


def tags_without_write_generate(disk: Disk) -> list[int]:
    disk.set_integrity(write_generate=False, read_verify=True)
    blocks = [protect(random.randbytes(disk.medium.sector_size), 0) for _ in range(COUNT)]
    disk.write(LBA, blocks).expect_findings()
    return [block.reftag for block in disk.stored(LBA, COUNT)]


def merged_writes_damaged_on_the_wire(disk: Disk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    with device.corrupting("data", "send", VICTIM), device.rising(sig_guard_errors=1):
        return batch.write()


def merged_writes_changed_in_memory(disk: Disk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    # The initiator finds it first, and the target again.
    with device.rising(sig_guard_errors=2):
        return batch.write(changing=VICTIM)


def damaged_reads(disk: Disk, own_tuples: bool) -> Verdict:
    # ib_iser turns block 1 + 2 into 8 + 2.
    batch = Batch(disk, 1, [1] * 10)
    with device.corrupting("data", "receive", VICTIM), device.rising(sig_guard_errors=1):
        return batch.read(own_tuples=own_tuples)


def large_sector_reads(disk: Disk) -> list[int]:
    verdict = damaged_reads(disk, own_tuples=False)
    expect("whether the damaged read failed", VICTIM in verdict.failed, True)
    return verdict.wrong


def large_sector_reads_with_own_tuples(disk: Disk) -> list[int]:
    return damaged_reads(disk, own_tuples=True).wrong


def unverified_reads_of_a_rotten_file(disk: Disk) -> Verdict:
    batch = Batch(disk, LBA, [1] * COUNT)
    disk.rot(LBA + VICTIM)
    # Like an initiator without PI, it cannot tell that nothing has arrived.
    disk.set_integrity(write_generate=True, read_verify=False)
    return batch.read()


def the_same_with_descriptor_sense(disk: Disk) -> Verdict:
    """LIO uses that format for LUNs of over 2^32 blocks. The initiator need not know the size."""
    stores = Path("/sys/kernel/config/target/core").glob("fileio_*/*/info")
    (control,) = (
        info.with_name("control") for info in stores if f"{disk.backing} " in info.read_text()
    )
    verdicts = []
    control.write_text(f"fd_dev_size={disk.medium.sector_size << 33}")
    try:
        log = logged_during(lambda: verdicts.append(unverified_reads_of_a_rotten_file(disk)))
    finally:
        control.write_text(f"fd_dev_size={disk.backing.stat().st_size}")
    expect("whether sd got descriptors", "Aborted Command [current] [descriptor]" in log, True)
    return verdicts[0]


def logged_sectors(disk: Disk) -> list[int]:
    """Return where ib_isert and ib_iser say that the same block went bad."""
    blocks = [protect(random.randbytes(disk.medium.sector_size), 0) for _ in range(COUNT)]
    disk.write(LBA, blocks).expect_findings()
    sectors = []
    for transfer in (lambda: disk.write(LBA, blocks), lambda: disk.read(LBA, COUNT)):
        with device.corrupting("data", "send", VICTIM):
            (sector,) = re.findall(r"PI error .* at sector (\w+)", logged_during(transfer))
        sectors.append(int(sector, 16))
    return sectors


def answers_without_a_buffer(disk: Disk) -> set[str]:
    """Return what nvme(1) says of a read and a write that have no data. The disk must go on."""
    command = ["nvme", "io-passthru", str(disk.path), "--namespace-id=1"]
    results = [
        subprocess.run([*command, f"--opcode={opcode}"], capture_output=True, text=True)
        for opcode in (1, 2)
    ]
    expect("the list of exit statuses", [result.returncode for result in results], [1, 1])
    Batch(disk, LBA, [COUNT])
    return {result.stderr.strip() for result in results}


class Fault(NamedTuple):
    probe: Callable[[Disk], object]
    medium: Medium
    uncured: object
    cured: object
    # The counter of the quirk that cures it.
    quirk: str

    def expect(self, result: object, quirks: bool, disk: Disk) -> None:
        before = device.counters([self.quirk])
        expect("the result", self.probe(disk), result)
        expect(f"whether {self.quirk} rose", device.counters([self.quirk]) != before, quirks)

    def case(self, verdict: str, result: object, *, quirks: bool) -> Case:
        name = f"{self.probe.__name__}: {verdict}"
        return Case(name, partial(self.expect, result, quirks), self.medium)


START_IS_WRONG, ALL_FAIL = Verdict([2, 3], [0, 1]), Verdict([0, 1, 2, 3], [])
FAULTS = {
    "nvme": (
        Fault(
            tags_without_write_generate,
            Medium(),
            [LBA] * COUNT,
            [*range(LBA, LBA + COUNT)],
            "quirk_type1_tags",
        ),
    ),
    "iser": (
        Fault(
            merged_writes_damaged_on_the_wire,
            Medium(),
            START_IS_WRONG,
            ALL_FAIL,
            "quirk_error_offsets",
        ),
        Fault(
            merged_writes_changed_in_memory,
            Medium(),
            START_IS_WRONG,
            ALL_FAIL,
            "quirk_error_offsets",
        ),
        # Even without the quirk, the block layer finds the spoilt guard.
        Fault(large_sector_reads, LARGE_FILE, [], [], "quirk_error_offsets"),
        Fault(large_sector_reads_with_own_tuples, LARGE_FILE, [VICTIM], [], "quirk_error_offsets"),
        Fault(
            unverified_reads_of_a_rotten_file,
            LARGE_FILE,
            START_IS_WRONG,
            ALL_FAIL,
            "quirk_sense_lbas",
        ),
        Fault(
            the_same_with_descriptor_sense, LARGE_FILE, START_IS_WRONG, ALL_FAIL, "quirk_sense_lbas"
        ),
    ),
}


def uncured(transport: str) -> list[Case]:
    return [fault.case("as on a card", fault.uncured, quirks=False) for fault in FAULTS[transport]]


def cured_by_quirks(transport: str) -> list[Case]:
    return [fault.case("right", fault.cured, quirks=True) for fault in FAULTS[transport]]


def cured_without_quirks(transport: str) -> list[Case]:
    return [fault.case("right", fault.cured, quirks=False) for fault in FAULTS[transport]]
