# SPDX-License-Identifier: GPL-2.0
"""Every mode of the stock ULPs, with clean I/O and with each field corrupted each way."""

import itertools
import random
from typing import NamedTuple

from . import device
from .blocks import Block, data_of, protect, with_flip
from .cases import case, expect, plan
from .disk import Disk, Medium, check_format, connect_traced
from .outcome import Finding, Outcome
from .passthrough import CHECK_APPTAG, Namespace

LBA, COUNT, VICTIM = 1001, 4, 2
INJECTIONS = (("data", "send"), ("guard", "receive"), ("apptag", "send"), ("reftag", "receive"))
SWITCHES = tuple(itertools.product((True, False), repeat=2))


class Connection(NamedTuple):
    transport: str
    invalidation: str
    options: tuple[str, ...]
    backings: tuple[str, ...]

    def media(self) -> list[Medium]:
        return [Medium(*each) for each in itertools.product(self.backings, (1, 3), (512, 4096))]


CONNECTIONS = (
    Connection("iser", "remote", (), ("file", "qemu")),
    Connection("iser", "local", ("--local-invalidation",), ("file", "qemu")),
    # nvme-rdma never asks the target to invalidate a signature MR.
    Connection("nvme", "local", (), ("qemu",)),
)


class Cell:
    def __init__(self, disk: Disk, invalidation: str, generate: bool, verify: bool) -> None:
        self.disk, self.invalidation = disk, invalidation
        self.generate, self.verify = generate, verify
        self.is_iser, self.is_type_1 = disk.transport == "iser", disk.medium.pi_type == 1
        # Without write_generate, nvme-rdma asks for no checks.
        self.checks_writes = generate or self.is_iser

    def reftag(self, first: int, index: int) -> int:
        if self.is_type_1:
            return first + index
        # Type 3 leaves the tag free, so each layer puts there what it has at hand.
        if self.generate:
            return first * self.disk.medium.sector_size // 512 + index
        return first if self.is_iser else 0

    def new_blocks(self, first: int, count: int) -> list[Block]:
        size = self.disk.medium.sector_size
        return [protect(random.randbytes(size), self.reftag(first, i)) for i in range(count)]

    def findings(self, end: str, field: str) -> list[Finding]:
        """Return what an end that checks should find when this field is corrupted."""
        if field in ("data", "guard"):
            return [Finding(end, "guard", VICTIM)]
        return [Finding(end, field, VICTIM)] if field == "reftag" and self.is_type_1 else []

    def expect_mode(self, outcome: Outcome, tuples_in_memory: bool) -> None:
        size = self.disk.medium.sector_size
        intervals = {
            end: (int(handover["mem_interval"]), int(handover["wire_interval"]))
            for end, handover in outcome.handover.items()
        }
        expected = {"initiator": (size if tuples_in_memory else 0, size), "target": (size, size)}
        expect("each end's intervals in memory and on the wire", intervals, expected)
        expect("the list of invalidations", outcome.invalidations(), [self.invalidation])

    def write(self, lba: int, blocks: list[Block], *findings: Finding) -> None:
        outcome = self.disk.write(lba, blocks)
        outcome.expect_findings(*findings)
        self.expect_mode(outcome, self.generate)

    def read(self, *findings: Finding) -> bytes:
        outcome, data = self.disk.read(LBA, COUNT)
        outcome.expect_findings(*findings)
        self.expect_mode(outcome, self.verify)
        return data

    def clean_write(self) -> list[Block]:
        blocks = self.new_blocks(LBA, COUNT)
        # ib_iser generates even what it has checked, since it turns IP checksums into CRCs.
        with device.rising(
            sig_blocks_checked=COUNT * (self.generate + self.checks_writes),
            sig_blocks_generated=COUNT * (self.is_iser or not self.generate),
            quirk_type1_tags=2 * (self.is_type_1 and not self.checks_writes),
        ):
            self.write(LBA, blocks)
        self.disk.expect_stored(LBA, blocks)
        return blocks

    def corrupted_writes(self, stored: list[Block]) -> None:
        for field, side in INJECTIONS:
            blocks = self.new_blocks(LBA, COUNT)
            findings = self.findings("target", field) if self.checks_writes else []
            with device.corrupting(field, side, VICTIM):
                self.write(LBA, blocks, *findings)
            if not findings:
                stored = with_flip(blocks, VICTIM, field)
            self.disk.expect_stored(LBA, stored)

    def clean_read(self, stored: list[Block]) -> None:
        # Without read_verify, LIO still checks what it sends, but nvmet does not.
        with device.rising(
            sig_blocks_checked=COUNT * (self.verify + (self.verify or self.is_iser)),
            sig_blocks_generated=COUNT * (self.verify and self.is_iser),
        ):
            expect("the data", self.read(), data_of(stored))

    def corrupted_reads(self, stored: list[Block]) -> None:
        for field, side in INJECTIONS:
            findings = self.findings("initiator", field) if self.verify else []
            with device.corrupting(field, side, VICTIM):
                data = self.read(*findings)
            if not findings:
                expect("the data", data, data_of(with_flip(stored, VICTIM, field)))

    def run(self) -> None:
        self.disk.set_integrity(write_generate=self.generate, read_verify=self.verify)
        # An MR's first use has no key to invalidate.
        self.disk.read(0, 1)
        self.corrupted_writes(self.clean_write())
        stored = self.clean_write()
        self.corrupted_reads(stored)
        self.clean_read(stored)


def check_application_tags(disk: Disk) -> None:
    """Only nvmet checks them, and only if the command asks."""
    size, tag = disk.medium.sector_size, 0x1234
    namespace = Namespace(disk.path, size)
    blocks = [protect(random.randbytes(size), LBA + index, tag) for index in range(COUNT)]

    expect("a clean write's status", namespace.write(LBA, blocks, CHECK_APPTAG, tag), 0)
    with device.corrupting("apptag", "send", VICTIM), device.rising(sig_apptag_errors=1):
        expect("a bad write's status", namespace.write(LBA, blocks, CHECK_APPTAG, tag), 0x283)
    disk.expect_stored(LBA, blocks)

    expect("a clean read", namespace.read(LBA, COUNT, CHECK_APPTAG, tag), (0, blocks))
    with device.rising(sig_apptag_errors=COUNT):
        status, _ = namespace.read(LBA, COUNT, CHECK_APPTAG, tag + 1)
    expect("the status of a read for another tag", status, 0x283)
    with device.corrupting("apptag", "send", VICTIM):
        result = namespace.read(LBA, COUNT, CHECK_APPTAG, tag)
    expect("a read that goes bad on the wire", result, (0, with_flip(blocks, VICTIM, "apptag")))


def test_disk(disk: Disk, invalidation: str) -> None:
    backing, pi_type, sector_size = disk.medium
    store = {"file": "fileio", "qemu": "iblock" if disk.transport == "iser" else "bdev"}[backing]
    name = f"{disk.transport} {store} type={pi_type} sector={sector_size}"
    for generate, verify in SWITCHES:
        switches = f"write_generate={generate:d} read_verify={verify:d}"
        with case(f"{name} invalidation={invalidation} {switches}"):
            check_format(disk)
            Cell(disk, invalidation, generate, verify).run()
    if disk.transport == "nvme":
        with case(f"{name} application tags"):
            check_application_tags(disk)


def main() -> None:
    random.seed(0)
    cases = (len(c.media()) * (len(SWITCHES) + (c.transport == "nvme")) for c in CONNECTIONS)
    with plan(sum(cases)):
        for connection in CONNECTIONS:
            first, *others = connection.media()
            with connect_traced(connection.transport, first, *connection.options) as disk:
                test_disk(disk, connection.invalidation)
                for medium in others:
                    test_disk(disk.add(medium), connection.invalidation)


if __name__ == "__main__":
    main()
