# SPDX-License-Identifier: GPL-2.0
"""In a guest with the modules of samples/fixes: what bugs.py pins is right without the quirks."""

from . import faults
from .cases import expect
from .disk import Disk, Medium
from .faults import LBA, VICTIM
from .suite import Connection, on, run_suite


def iser_reports_the_right_4096_byte_sector(disk: Disk) -> None:
    expect("the sectors", faults.logged_sectors(disk), [LBA + VICTIM, LBA + VICTIM])


def nvme_survives_commands_without_a_buffer(disk: Disk) -> None:
    (answer,) = faults.answers_without_a_buffer(disk)
    expect(f"whether '{answer}' is the target's refusal", "Data SGL Length Invalid" in answer, True)


SUITE = {
    Connection("nvme", "off"): [
        *faults.cured_without_quirks("nvme"),
        *on(Medium(), nvme_survives_commands_without_a_buffer),
    ],
    Connection("iser", "off"): [
        *faults.cured_without_quirks("iser"),
        *on(faults.LARGE_FILE, iser_reports_the_right_4096_byte_sector),
    ],
}

if __name__ == "__main__":
    run_suite(SUITE)
