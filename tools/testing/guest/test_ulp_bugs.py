# SPDX-License-Identifier: GPL-2.0
"""The known faults of the stock ULPs, with and without the quirks.

Some cases refute a fault that the source suggests. One that fails may mean a fixed kernel.
"""

import errno
import random

import pytest

from ..agent import files
from ..lib import faults
from ..lib.blocks import Block, data_of, protect, with_flip
from ..lib.disconnects import drop_leaves_a_gap
from ..lib.disk import ISER_PORTAL_GROUP, Medium, connect, expect_same, failing_with
from ..lib.fixtures import on_mlx5
from ..lib.link import Link
from ..lib.medium import Namespace, expect_stored
from ..lib.outcome import Finding, remotely_invalidated_keys
from ..lib.traced_disk import COUNT, LBA, VICTIM, TracedDisk

SG_NOT_READY = 2


@pytest.fixture
def nvme(link: Link) -> TracedDisk:
    return TracedDisk(link, "nvme", Medium(), quirks="off")


@pytest.fixture
def iser(link: Link, medium: Medium) -> TracedDisk:
    return TracedDisk(link, "iser", medium, "--immediate-data", "--unsolicited-data", quirks="off")


def store_escaped_block(disk: TracedDisk, reftag: int) -> list[Block]:
    """Puts a block with a bad guard and an application tag of all ones on the medium."""
    blocks = [protect(random.randbytes(512), reftag, apptag=0xFFFF).flipped("guard")]
    assert Namespace(disk.backing).write(LBA, blocks) == 0
    return blocks


@pytest.mark.parametrize("fault", faults.FAULTS, ids=str)
def test_as_on_a_card(link, fault):
    fault.expect(link, fault.uncured, quirks="off")


# ulp-matrix and ulp-merged have the other engine.
@pytest.mark.parametrize(
    ("fault", "engine"),
    [(fault, "mlx5" if fault.transport == "nvme" else "soft") for fault in faults.FAULTS],
    ids=str,
)
def test_cured_by_a_quirk(link, fault):
    fault.expect(link, fault.cured, quirks="on")


def test_nvme_cannot_verify_what_it_wrote_without_write_generate(nvme):
    nvme.set_integrity(write_generate=False, read_verify=True)
    blocks = nvme.written_blocks()
    outcome, _ = nvme.read_blocks()
    outcome.expect_findings(Finding("target", "reftag", 1), Finding("initiator", "reftag", 1))
    nvme.set_integrity(write_generate=False, read_verify=False)
    nvme.expect_readable(blocks)


def test_nvme_ignores_the_switches_of_the_multipath_disk(guest, nvme):
    guest.write(f"{nvme.sysfs}/integrity/write_generate", 0)
    handover = nvme.write_blocks(LBA, nvme.new_blocks()).handover["initiator"]
    assert handover["mem_interval"] == "512"


def test_nvme_asks_for_remote_invalidation_only_without_pi(guest, nvme):
    assert nvme.read_blocks(LBA, 1)[0].invalidations() == ["local"]
    guest.run(f"nvme id-ns {nvme}")
    events = nvme.trace.take()
    assert not events["local_inv"]
    assert remotely_invalidated_keys(events)


def test_nvme_honours_the_type_1_escape(nvme):
    nvme.expect_readable(store_escaped_block(nvme, LBA))


@on_mlx5
def test_nvme_commands_without_a_buffer_are_refused(link):
    disk = TracedDisk(link, "nvme", Medium())
    with link.rising(quirk_refused_commands=2):
        faults.expect_answer_without_a_buffer(disk, "Input/output error")


def test_lio_declines_immediate_and_unsolicited_data(guest, iser):
    (session,) = guest.find("/sys/class/iscsi_session/*")
    assert guest.read(f"{ISER_PORTAL_GROUP}/param/ImmediateData") == "Yes"
    assert guest.read(f"{ISER_PORTAL_GROUP}/param/InitialR2T") == "No"
    assert guest.read(f"{session}/immediate_data") == "0"
    assert guest.read(f"{session}/initial_r2t") == "1"
    expect_stored(iser, LBA, iser.written_blocks())


def test_iser_misses_the_type_1_escape(iser):
    blocks = store_escaped_block(iser, LBA)
    # The target's own block layer accepts it.
    iser.backing.expect_data(LBA * 512, data_of(blocks))
    outcome, _ = iser.read_blocks(LBA, 1)
    outcome.expect_findings(Finding("target", "guard", 0), Finding("initiator", "guard", 0))
    iser.expect_readable(store_escaped_block(iser, 0xFFFFFFFF))


def test_iser_checks_nothing_without_read_verify(iser):
    blocks = iser.written_blocks()
    iser.set_integrity(write_generate=True, read_verify=False)
    with iser.corrupting_read():
        outcome, data = iser.read_blocks()
    outcome.expect_findings()
    expect_same(data, data_of(with_flip(blocks, VICTIM, "data")))
    (done,) = outcome.events["scsi_dispatch_cmd_done"]
    assert done["prot_op"] == "SCSI_PROT_READ_STRIP"
    assert outcome.handover["initiator"]["check_mask"] == "0x0"


def test_iser_reports_the_right_512_byte_sector(iser):
    assert faults.logged_sectors(iser) == [LBA + VICTIM, LBA + VICTIM]


@pytest.mark.parametrize("medium", [faults.LARGE_FILE], ids=str)
def test_iser_reports_the_wrong_4096_byte_sector(iser):
    assert faults.logged_sectors(iser) == [LBA + VICTIM, 8 * LBA + VICTIM]


def test_lio_offers_write_same_but_fails_it(guest, iser):
    # The SUPPORT field of WRITE SAME (10).
    assert guest.attempt(f"sg_opcodes --opcode=0x41 --raw {iser}").output.encode()[1] & 7 == 3
    blocks = iser.written_blocks()
    for count, message in (
        (1, "WRITE_SAME: Protection information with IBLOCK"),
        # LIO maps one block with a tuple for each copy, which rsig refuses.
        (COUNT, "failed to post RDMA res"),
    ):
        log = guest.log.watch()
        result = guest.attempt(f"sg_write_same --10 --lba={LBA} --num={count} {iser}")
        assert result.status == SG_NOT_READY
        assert log.lines(message)
    expect_stored(iser, LBA, blocks)

    # The udev rule has told sd not to use it.
    guest.run(f"blkdiscard --zeroout --offset={LBA * 512} --length=512 {iser}")
    expect_stored(iser, LBA, [protect(bytes(512), LBA)])


def test_fabric_pi_of_type_1_works_only_at_lba_0(link):
    disk = TracedDisk(link, "iser", Medium("file", 1), "--fabric-pi")
    disk.expect_readable(disk.written_blocks(0), 0)
    outcome = disk.write_blocks(LBA, disk.new_blocks())
    outcome.expect_findings(Finding("target", "reftag", 0))
    assert outcome.handover["target"]["wire_ref_tag"] == "0x0"
    disk.read_blocks()[0].expect_findings(Finding("initiator", "reftag", 0))


@on_mlx5
def test_fabric_pi_works_with_type_3_and_lio_refuses_type_2(guest, link):
    disk = TracedDisk(link, "iser", Medium("file", 3), "--fabric-pi")
    blocks = disk.new_blocks()
    with link.rising(quirk_unused_lists=1):
        outcome = disk.write_blocks(LBA, blocks)
    outcome.expect_findings()
    assert outcome.handover["target"]["mem_interval"] == "0"
    (mapping,) = outcome.events["target_mapping"]
    assert mapping["prot_entries"] == "1"
    disk.expect_readable(blocks)

    with disk.corrupting_write():
        outcome = disk.write_blocks(LBA, disk.new_blocks())
    outcome.expect_findings(Finding("target", "guard", VICTIM))
    with disk.corrupting_read():
        disk.read_blocks()[0].expect_findings(Finding("initiator", "guard", VICTIM))
    on_medium = guest.call(files.read_at, disk.backing.path, LBA * 512, COUNT * 512)
    expect_same(on_medium, data_of(blocks))

    (setting,) = guest.find("/sys/kernel/config/target/core/fileio_*/*/attrib/pi_prot_type")
    with failing_with(errno.ENOSYS):
        guest.write(setting, 2)


def test_lio_survives_a_logout_without_an_ack(link):
    """Without the quirk, LIO's warning would stop the guest."""
    disk = connect(link, "iser")
    disk.expect_protected_io()
    opcode_is_ack = "u32 match u8 0x11 0xff at 28"
    link.target.tc("qdisc add", "clsact")
    link.target.tc("filter add", f"ingress protocol ip {opcode_is_ack} action drop")
    with link.rising(quirk_flushed_logouts=1):
        disk.disconnect()


@pytest.mark.parametrize("quirks", ["off", "on"])
def test_iser_suspends_its_queue_too_late_without_its_quirk(link, quirks):
    assert drop_leaves_a_gap(link, quirks) == (quirks == "off")
