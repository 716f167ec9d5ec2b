# SPDX-License-Identifier: GPL-2.0
"""ib_iser, ported to the signature verbs by samples/iser, does protected I/O on rsig and rxe."""

import re

import pytest

from ..harness.host import CHECKOUT
from ..lib import ulp_cases
from ..lib.batch import Batch, Verdict
from ..lib.device import Meter, SoftwarePath
from ..lib.disk import IO_OFFSET, Disk, Medium, connect
from ..lib.link import cable
from ..lib.medium import rot, stored

# The cases on rxe need two guests, and the others can do with the first of them.
pytestmark = pytest.mark.machine(nodes=2, MODULES=CHECKOUT / "samples/iser")

LENGTH, LBA, COUNT, VICTIM = 32768, 1001, 4, 2
NO_ERRORS = {"sig_guard_errors": 0, "sig_reftag_errors": 0, "sig_apptag_errors": 0}


def test_module_calls_only_the_new_verbs(guest):
    module = guest.run("modinfo --filename ib_iser")
    imports = guest.run("nm --undefined-only --just-symbols", module).split()
    assert {name for name in imports if re.match("ib_.*(_mr|_sig_)", name)} == {
        "ib_check_sig_mr",
        "ib_create_mr",
        "ib_destroy_mr",
        "ib_map_mr_sg",
        "ib_prep_sig_handover",
        "ib_query_sig_caps",
    }


@pytest.mark.parametrize("transport", ["iser"])
def test_io_is_protected(guest, disk, subcases):
    assert guest.exists("/sys/module/rdma_rsig/holders/ib_iser")
    software = Meter(SoftwarePath(guest))
    ulp_cases.run_all(disk, subcases, ulp_cases.PROTECTION)
    software.expect(sig_blocks_checked=0)


def meters(disk: Disk) -> tuple[Meter, Meter]:
    return Meter(SoftwarePath(disk.guest)), Meter(disk.link.target)


def expect_protected(both: tuple[Meter, Meter], blocks: int) -> None:
    """The initiator converts each guard between the IP checksum and the CRC."""
    initiator, target = both
    initiator.expect(sig_blocks_checked=blocks, sig_blocks_generated=blocks, **NO_ERRORS)
    target.expect(sig_blocks_checked=blocks, sig_blocks_generated=0, **NO_ERRORS)


def failure_from(disk: Disk, lba: int) -> str:
    """The block layer names the first sector that has not completed."""
    return f"^protection error, dev .* sector {lba * disk.medium.sector_size // 512} "


def both_ends_check_every_block(disk: Disk) -> None:
    both = meters(disk)
    data = disk.write_random(IO_OFFSET, LENGTH)
    disk.expect_data(IO_OFFSET, data)
    expect_protected(both, 2 * LENGTH // disk.medium.sector_size)
    # QEMU or LIO checks the stored tuples.
    disk.backing.expect_data(IO_OFFSET, data)


def fio_verifies_up_to_the_largest_command(disk: Disk) -> None:
    size, both = disk.medium.sector_size, meters(disk)
    largest = int(disk.attribute("queue/max_sectors_kb"))
    assert largest == 512
    sectors = disk.verify_with_fio(
        f"--iodepth=8 --name=mixed --bsrange={size}-64k --size=1M "
        f"--name=largest --stonewall --bs={largest}k --size=1M"
    )
    expect_protected(both, sectors * 512 // size)


def target_refuses_a_corrupted_write(disk: Disk) -> None:
    old = disk.write_random(IO_OFFSET, LENGTH)
    initiator, target = meters(disk)
    with disk.link.target.corrupting("data", "receive", VICTIM), disk.failing_protection():
        disk.write_random(IO_OFFSET, LENGTH)
    initiator.expect(**NO_ERRORS)
    target.expect(sig_guard_errors=1)
    disk.expect_data(IO_OFFSET, old)


def initiator_refuses_corrupted_reads(disk: Disk) -> None:
    """The software path finds them, and ib_iser names the right block."""
    data = disk.write_random(IO_OFFSET, LENGTH)
    sector = IO_OFFSET // disk.medium.sector_size
    for field, counter, sense in (
        ("data", "sig_guard_errors", "guard check failed|ASCQ=0x1"),
        ("guard", "sig_guard_errors", "guard check failed|ASCQ=0x1"),
        ("reftag", "sig_reftag_errors", "reference tag check failed|ASCQ=0x3"),
    ):
        (initiator, target), log = meters(disk), disk.guest.log.watch()
        with disk.link.target.corrupting(field, "send", VICTIM), disk.failing_with(None, sense):
            disk.read(IO_OFFSET, LENGTH)
        initiator.expect(**NO_ERRORS | {counter: 1})
        target.expect(**NO_ERRORS)
        assert log.lines(f"^iser: .*PI error found .* at sector {sector + VICTIM:x} ")
        assert log.lines(failure_from(disk, sector + VICTIM))
    disk.expect_data(IO_OFFSET, data)


def both_ends_find_a_write_that_changed_in_memory(disk: Disk) -> None:
    """No quirk helps on rxe, yet none of its blocks counts as written."""
    batch = Batch(disk, LBA, [COUNT], own_tuples=True)
    old, (initiator, target) = stored(disk, LBA, COUNT), meters(disk)
    disk.guest.log.outwait_rate_limit(" error, dev ")
    log = disk.guest.log.watch()
    assert batch.write(changing=VICTIM) == Verdict([0], [])
    initiator.expect(sig_guard_errors=1)
    target.expect(sig_guard_errors=1)
    assert log.lines(failure_from(disk, LBA))
    assert stored(disk, LBA, COUNT) == old


def refused_read_delivers_nothing(disk: Disk) -> None:
    """No block arrives, and the MR's buffer must not bring back those of its last command."""
    batch = Batch(disk, LBA, [COUNT])
    assert batch.read() == Verdict([], [])
    initiator = meters(disk)[0]
    rot(disk, LBA + VICTIM)
    assert batch.read() == Verdict([0], [])
    initiator.expect(sig_blocks_checked=0, **NO_ERRORS)


def tuples_are_inserted_and_stripped(disk: Disk) -> None:
    disk.set_integrity(write_generate=False, read_verify=False)
    initiator, target = meters(disk)
    data, blocks = disk.write_random(IO_OFFSET, LENGTH), LENGTH // disk.medium.sector_size
    disk.expect_data(IO_OFFSET, data)
    disk.set_integrity(write_generate=True, read_verify=True)
    initiator.expect(sig_blocks_generated=blocks, **NO_ERRORS)
    target.expect(**NO_ERRORS)
    disk.expect_data(IO_OFFSET, data)


ON_RXE = {
    Medium(): (
        both_ends_check_every_block,
        fio_verifies_up_to_the_largest_command,
        target_refuses_a_corrupted_write,
        initiator_refuses_corrupted_reads,
        both_ends_find_a_write_that_changed_in_memory,
        tuples_are_inserted_and_stripped,
    ),
    # LIO checks a file's blocks itself, before it sends any.
    Medium("file", 1, 4096): (
        both_ends_check_every_block,
        initiator_refuses_corrupted_reads,
        refused_read_delivers_nothing,
    ),
}


@pytest.mark.parametrize("medium", ON_RXE, ids=str)
def test_io_is_protected_on_rxe(pair, medium, subcases):
    link = cable(pair, 1500, ("rsig", "rxe"))
    disk = connect(link, "iser", medium=medium, software_path=True)
    assert disk.guest.names("/sys/class/infiniband/*") == ["rxe0"]
    disk.keep_connection()
    disk.await_partition_scan()
    for check in ON_RXE[medium]:
        subcases.run(check.__name__, check, disk)
