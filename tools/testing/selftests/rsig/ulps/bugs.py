# SPDX-License-Identifier: GPL-2.0
"""Pins the faults of the stock ULPs and their cures, and refutes some that their source suggests.

A case that fails may mean that the kernel has been fixed.
"""

import errno
import random
import subprocess
from pathlib import Path

from . import device, faults
from .blocks import Block, data_of, protect, with_flip
from .cases import expect
from .disk import Disk, Medium, read_file, run
from .faults import COUNT, LBA, VICTIM
from .log import logged_during
from .outcome import Finding, remotely_invalidated_keys
from .passthrough import Namespace
from .suite import Connection, on, run_suite

SG_NOT_READY = 2


def new_blocks(disk: Disk, lba: int = LBA) -> list[Block]:
    size = disk.medium.sector_size
    return [protect(random.randbytes(size), lba + index) for index in range(COUNT)]


def written_blocks(disk: Disk, lba: int = LBA) -> list[Block]:
    blocks = new_blocks(disk, lba)
    disk.write(lba, blocks).expect_findings()
    return blocks


def expect_readable(disk: Disk, blocks: list[Block], lba: int = LBA) -> None:
    outcome, data = disk.read(lba, len(blocks))
    outcome.expect_findings()
    expect("the data", data, data_of(blocks))


def store_escaped_block(disk: Disk, reftag: int) -> list[Block]:
    """Put a block with a bad guard and an application tag of all ones on the medium."""
    blocks = [protect(random.randbytes(512), reftag, apptag=0xFFFF).flipped("guard")]
    expect("the medium's status", Namespace(disk.backing, 512).write(LBA, blocks), 0)
    return blocks


def nvme_cannot_verify_what_it_wrote_without_write_generate(disk: Disk) -> None:
    disk.set_integrity(write_generate=False, read_verify=True)
    blocks = written_blocks(disk)
    outcome, _ = disk.read(LBA, COUNT)
    outcome.expect_findings(Finding("target", "reftag", 1), Finding("initiator", "reftag", 1))
    disk.set_integrity(write_generate=False, read_verify=False)
    expect_readable(disk, blocks)


def nvme_ignores_the_switches_of_the_multipath_disk(disk: Disk) -> None:
    switch = disk.sysfs / "integrity/write_generate"
    switch.write_text("0")
    handover = disk.write(LBA, new_blocks(disk)).handover["initiator"]
    switch.write_text("1")
    expect("the interval in the initiator's memory", handover["mem_interval"], "512")


def nvme_asks_for_remote_invalidation_only_without_pi(disk: Disk) -> None:
    expect("the list of invalidations", disk.read(LBA, 1)[0].invalidations(), ["local"])
    run("nvme", "id-ns", disk.path)
    events = disk.trace.take()
    expect("Identify's local invalidations", events.get("local_inv"), None)
    expect("whether the target invalidated", bool(remotely_invalidated_keys(events)), True)


def nvme_honours_the_type_1_escape(disk: Disk) -> None:
    expect_readable(disk, store_escaped_block(disk, LBA))


def nvme_commands_without_a_buffer_are_refused(disk: Disk) -> None:
    with device.rising(quirk_refused_commands=2):
        (answer,) = faults.answers_without_a_buffer(disk)
    expect(f"whether '{answer}' is EIO", "Input/output error" in answer, True)


def lio_declines_immediate_and_unsolicited_data(disk: Disk) -> None:
    (target,) = Path("/sys/kernel/config/target/iscsi").glob("*/tpgt_1/param")
    (session,) = Path("/sys/class/iscsi_session").iterdir()
    wanted = [(target / name).read_text().strip() for name in ("ImmediateData", "InitialR2T")]
    agreed = [(session / name).read_text().strip() for name in ("immediate_data", "initial_r2t")]
    expect("the target's setting", wanted, ["Yes", "No"])
    expect("the outcome of the login", agreed, ["0", "1"])
    disk.expect_stored(LBA, written_blocks(disk))


def iser_misses_the_type_1_escape(disk: Disk) -> None:
    store_escaped_block(disk, LBA)
    # The target's own block layer accepts it.
    run(
        "dd",
        f"if={disk.backing}",
        "of=/dev/null",
        f"skip={LBA}",
        "count=1",
        "iflag=direct",
        "status=none",
    )
    outcome, _ = disk.read(LBA, 1)
    outcome.expect_findings(Finding("target", "guard", 0), Finding("initiator", "guard", 0))
    expect_readable(disk, store_escaped_block(disk, 0xFFFFFFFF))


def iser_checks_nothing_without_read_verify(disk: Disk) -> None:
    blocks = written_blocks(disk)
    disk.set_integrity(write_generate=True, read_verify=False)
    with device.corrupting("data", "send", VICTIM):
        outcome, data = disk.read(LBA, COUNT)
    outcome.expect_findings()
    expect("the data", data, data_of(with_flip(blocks, VICTIM, "data")))
    (done,) = outcome.events["scsi_dispatch_cmd_done"]
    expect("the operation", done["prot_op"], "SCSI_PROT_READ_STRIP")
    expect("the check mask", outcome.handover["initiator"]["check_mask"], "0x0")


def iser_reports_the_right_512_byte_sector(disk: Disk) -> None:
    expect("the sectors", faults.logged_sectors(disk), [LBA + VICTIM, LBA + VICTIM])


def iser_reports_the_wrong_4096_byte_sector(disk: Disk) -> None:
    expect("the sectors", faults.logged_sectors(disk), [LBA + VICTIM, 8 * LBA + VICTIM])


def expect_write_same_to_fail(disk: Disk, count: int, message: str) -> None:
    def write_same() -> None:
        command = ["sg_write_same", "--10", f"--lba={LBA}", f"--num={count}", disk.path]
        status = subprocess.run(command, capture_output=True).returncode
        expect("sg_write_same's status", status, SG_NOT_READY)

    expect(f"whether the target logged '{message}'", message in logged_during(write_same), True)


def lio_offers_write_same_but_fails_it(disk: Disk) -> None:
    offer = subprocess.check_output(["sg_opcodes", "--opcode=0x41", "--raw", disk.path])
    expect("the SUPPORT field of WRITE SAME (10)", offer[1] & 7, 3)
    blocks = written_blocks(disk)
    expect_write_same_to_fail(disk, 1, "WRITE_SAME: Protection information with IBLOCK")
    # LIO maps one block with a tuple for each copy, which rsig refuses.
    expect_write_same_to_fail(disk, COUNT, "failed to post RDMA res")
    disk.expect_stored(LBA, blocks)

    # The udev rule has told sd not to use it.
    run("blkdiscard", "--zeroout", f"--offset={LBA * 512}", "--length=512", disk.path)
    disk.expect_stored(LBA, [protect(bytes(512), LBA)])


def fabric_pi_of_type_1_works_only_at_lba_0(disk: Disk) -> None:
    expect_readable(disk, written_blocks(disk, 0), 0)
    outcome = disk.write(LBA, new_blocks(disk))
    outcome.expect_findings(Finding("target", "reftag", 0))
    expect("the target's first reference tag", outcome.handover["target"]["wire_ref_tag"], "0x0")
    disk.read(LBA, COUNT)[0].expect_findings(Finding("initiator", "reftag", 0))


def fabric_pi_of_type_3_works(disk: Disk) -> None:
    blocks = new_blocks(disk)
    with device.rising(quirk_unused_lists=1):
        outcome = disk.write(LBA, blocks)
    outcome.expect_findings()
    expect("the interval in the target's memory", outcome.handover["target"]["mem_interval"], "0")
    (mapping,) = outcome.events["target_mapping"]
    expect("the entries of the unused protection list", mapping["prot_entries"], "1")
    expect_readable(disk, blocks)
    with device.corrupting("data", "send", VICTIM):
        disk.write(LBA, new_blocks(disk)).expect_findings(Finding("target", "guard", VICTIM))
    with device.corrupting("data", "send", VICTIM):
        disk.read(LBA, COUNT)[0].expect_findings(Finding("initiator", "guard", VICTIM))
    expect("the medium's data", read_file(disk.backing, LBA * 512, COUNT * 512), data_of(blocks))


def lio_refuses_type_2(_disk: Disk) -> None:
    (setting,) = Path("/sys/kernel/config/target/core").glob("fileio_*/*/attrib/pi_prot_type")
    error = 0
    try:
        setting.write_text("2")
    except OSError as failure:
        error = failure.errno
    expect("errno", error, errno.ENOSYS)


EAGER, FABRIC_PI = ("--immediate-data", "--unsolicited-data"), ("--fabric-pi",)
SUITE = {
    Connection("nvme", "off"): [
        *faults.uncured("nvme"),
        *on(
            Medium(),
            nvme_cannot_verify_what_it_wrote_without_write_generate,
            nvme_ignores_the_switches_of_the_multipath_disk,
            nvme_asks_for_remote_invalidation_only_without_pi,
            nvme_honours_the_type_1_escape,
        ),
    ],
    Connection("iser", "off", options=EAGER): [
        *faults.uncured("iser"),
        *on(
            Medium(),
            lio_declines_immediate_and_unsolicited_data,
            iser_misses_the_type_1_escape,
            iser_checks_nothing_without_read_verify,
            lio_offers_write_same_but_fails_it,
            iser_reports_the_right_512_byte_sector,
        ),
        *on(faults.LARGE_FILE, iser_reports_the_wrong_4096_byte_sector),
    ],
    # matrix.py and merged.py have the other engine.
    Connection("nvme", "on", "mlx5"): [
        *faults.cured_by_quirks("nvme"),
        *on(Medium(), nvme_commands_without_a_buffer_are_refused),
    ],
    Connection("iser", "on"): faults.cured_by_quirks("iser"),
    Connection("iser", "on", options=FABRIC_PI): on(
        Medium("file", 1), fabric_pi_of_type_1_works_only_at_lba_0
    ),
    Connection("iser", "on", "mlx5", FABRIC_PI): on(
        Medium("file", 3), fabric_pi_of_type_3_works, lio_refuses_type_2
    ),
}

if __name__ == "__main__":
    run_suite(SUITE)
