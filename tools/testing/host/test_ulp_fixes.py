# SPDX-License-Identifier: GPL-2.0
"""With the quirks off, samples/fixes cures what ulp-bugs and ulp-plain-host show."""

import pytest

from ..harness.host import CHECKOUT
from ..lib import faults
from ..lib.disconnects import drop_leaves_a_gap
from ..lib.disk import Medium
from ..lib.plain_host import PlainHost
from ..lib.traced_disk import LBA, VICTIM, TracedDisk

# One case needs two guests, and the others can do with the first of them.
with_fixes = pytest.mark.machine(nodes=2, MODULES=CHECKOUT / "samples/fixes")


@with_fixes
@pytest.mark.parametrize("fault", faults.FAULTS, ids=str)
def test_needs_no_quirk(link, fault):
    fault.expect(link, fault.cured, quirks="off")


@with_fixes
def test_nvme_survives_commands_without_a_buffer(link):
    disk = TracedDisk(link, "nvme", Medium(), quirks="off")
    faults.expect_answer_without_a_buffer(disk, "Data SGL Length Invalid")


@with_fixes
def test_iser_reports_the_right_4096_byte_sector(link):
    disk = TracedDisk(link, "iser", faults.LARGE_FILE, quirks="off")
    assert faults.logged_sectors(disk) == [LBA + VICTIM, LBA + VICTIM]


@with_fixes
def test_iser_suspends_its_queue_in_time(link):
    assert not drop_leaves_a_gap(link, quirks="off")


@with_fixes
def test_nvmet_serves_a_host_without_pi(pair):
    PlainHost(pair, quirks="off").expect_right_tags_and_checks()


def test_stock_nvme_rdma_crashes_without_its_quirk(host):
    """The one fault that ulp-bugs cannot show."""
    script = CHECKOUT / "tools/testing/reproducers/nvme-read-without-data.sh"
    host.fails("NULL pointer dereference", "make vm", f"SCRIPT={script}")
