# SPDX-License-Identifier: GPL-2.0
"""Every mode of the stock ULPs, with clean I/O and with each field corrupted each way."""

import itertools
import random

import pytest

from ..harness.subcases import Subcases
from ..lib.blocks import Block, data_of, protect, with_flip
from ..lib.disk import Medium, expect_same
from ..lib.medium import CHECK_APPTAG, Namespace, expect_stored
from ..lib.outcome import Finding, Outcome
from ..lib.traced_disk import COUNT, LBA, VICTIM, TracedDisk

INJECTIONS = (("data", "send"), ("guard", "receive"), ("apptag", "send"), ("reftag", "receive"))
BAD_APPTAG = 0x283


class Cell:
    def __init__(self, disk: TracedDisk, invalidation: str, generate: bool, verify: bool) -> None:
        self.disk, self.invalidation = disk, invalidation
        self.generate, self.verify = generate, verify
        self.is_iser, self.is_type_1 = disk.transport == "iser", disk.medium.pi_type == 1
        # Without write_generate, nvme-rdma asks for no checks.
        self.checks_writes = generate or self.is_iser

    def reftag(self, index: int) -> int:
        if self.is_type_1:
            return LBA + index
        # Type 3 leaves the tag free, so each layer puts there what it has at hand.
        if self.generate:
            return LBA * self.disk.medium.sector_size // 512 + index
        return LBA if self.is_iser else 0

    def new_blocks(self) -> list[Block]:
        size = self.disk.medium.sector_size
        return [protect(random.randbytes(size), self.reftag(index)) for index in range(COUNT)]

    def findings(self, end: str, field: str) -> list[Finding]:
        """Returns what an end that checks should find when this field is corrupted."""
        if field in ("data", "guard"):
            return [Finding(end, "guard", VICTIM)]
        return [Finding(end, field, VICTIM)] if field == "reftag" and self.is_type_1 else []

    def expect_mode(self, outcome: Outcome, tuples_in_memory: bool) -> None:
        size = self.disk.medium.sector_size
        intervals = {
            end: (int(handover["mem_interval"]), int(handover["wire_interval"]))
            for end, handover in outcome.handover.items()
        }
        assert intervals == {"initiator": (size * tuples_in_memory, size), "target": (size, size)}
        assert outcome.invalidations() == [self.invalidation]

    def write(self, blocks: list[Block], *findings: Finding) -> None:
        outcome = self.disk.write_blocks(LBA, blocks)
        outcome.expect_findings(*findings)
        self.expect_mode(outcome, self.generate)

    def read(self, *findings: Finding) -> bytes:
        outcome, data = self.disk.read_blocks()
        outcome.expect_findings(*findings)
        self.expect_mode(outcome, self.verify)
        return data

    def clean_write(self) -> list[Block]:
        blocks = self.new_blocks()
        # ib_iser generates even what it has checked, since it turns IP checksums into CRCs.
        with self.disk.link.rising(
            sig_blocks_checked=COUNT * (self.generate + self.checks_writes),
            sig_blocks_generated=COUNT * (self.is_iser or not self.generate),
            quirk_type1_tags=2 * (self.is_type_1 and not self.checks_writes),
        ):
            self.write(blocks)
        expect_stored(self.disk, LBA, blocks)
        return blocks

    def corrupted_writes(self, stored: list[Block]) -> None:
        for field, side in INJECTIONS:
            blocks = self.new_blocks()
            findings = self.findings("target", field) if self.checks_writes else []
            with self.disk.corrupting_write(field, side):
                self.write(blocks, *findings)
            if not findings:
                stored = with_flip(blocks, VICTIM, field)
            expect_stored(self.disk, LBA, stored)

    def clean_read(self, stored: list[Block]) -> None:
        # Without read_verify, LIO still checks what it sends, but nvmet does not.
        with self.disk.link.rising(
            sig_blocks_checked=COUNT * (self.verify + (self.verify or self.is_iser)),
            sig_blocks_generated=COUNT * (self.verify and self.is_iser),
        ):
            expect_same(self.read(), data_of(stored))

    def corrupted_reads(self, stored: list[Block]) -> None:
        for field, side in INJECTIONS:
            findings = self.findings("initiator", field) if self.verify else []
            with self.disk.corrupting_read(field, side):
                data = self.read(*findings)
            if not findings:
                expect_same(data, data_of(with_flip(stored, VICTIM, field)))

    def run(self) -> None:
        self.disk.set_integrity(write_generate=self.generate, read_verify=self.verify)
        # An MR's first use has no key to invalidate.
        self.disk.read_blocks(0, 1)
        self.corrupted_writes(self.clean_write())
        stored = self.clean_write()
        self.corrupted_reads(stored)
        self.clean_read(stored)


def check_application_tags(disk: TracedDisk) -> None:
    """Only nvmet checks them, and only if the command asks."""
    tag, link = 0x1234, disk.link
    namespace, blocks = Namespace(disk, disk.medium.sector_size), disk.new_blocks(apptag=tag)

    assert namespace.write(LBA, blocks, CHECK_APPTAG, tag) == 0
    with disk.corrupting_write("apptag"), link.rising(sig_apptag_errors=1):
        assert namespace.write(LBA, blocks, CHECK_APPTAG, tag) == BAD_APPTAG
    expect_stored(disk, LBA, blocks)

    assert namespace.read(LBA, COUNT, CHECK_APPTAG, tag) == (0, blocks)
    with link.rising(sig_apptag_errors=COUNT):
        assert namespace.read(LBA, COUNT, CHECK_APPTAG, tag + 1)[0] == BAD_APPTAG
    with disk.corrupting_read("apptag"):
        result = namespace.read(LBA, COUNT, CHECK_APPTAG, tag)
    assert result == (0, with_flip(blocks, VICTIM, "apptag"))


def each_medium(*backings: str) -> pytest.MarkDecorator:
    media = itertools.starmap(Medium, itertools.product(backings, (1, 3), (512, 4096)))
    return pytest.mark.parametrize("medium", media, ids=str)


def run_cells(disk: TracedDisk, invalidation: str, subcases: Subcases) -> None:
    for generate, verify in itertools.product((True, False), repeat=2):
        cell = Cell(disk, invalidation, generate, verify)
        subcases.run(f"write_generate={generate:d} read_verify={verify:d}", cell.run)


@each_medium("file", "qemu")
@pytest.mark.parametrize("invalidation", ["remote", "local"])
def test_iser(link, medium, invalidation, subcases):
    options = ["--local-invalidation"] if invalidation == "local" else []
    run_cells(TracedDisk(link, "iser", medium, *options), invalidation, subcases)


@each_medium("qemu")
def test_nvme(link, medium, subcases):
    disk = TracedDisk(link, "nvme", medium)
    # nvme-rdma never asks the target to invalidate a signature MR.
    run_cells(disk, "local", subcases)
    subcases.run("application tags", check_application_tags, disk)
