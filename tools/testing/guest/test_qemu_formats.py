# SPDX-License-Identifier: GPL-2.0
"""QEMU's NVMe judges 64-bit guards and long metadata, and rsig judges QEMU's.

Each transfer crosses a veth. Nothing here computes a guard of the format that is judged.
"""

import random
from collections.abc import Callable
from functools import partial
from itertools import product

from vm import disks

from ..lib.device import Meter
from ..lib.disk import expect_same
from ..lib.link import Link
from ..lib.qemu_drive import COUNT, PRACT, READ, STATUS, VICTIM, WRITE, Drive, attach, flipped
from ..lib.transfer import BadBlock, Blocks, Domain, Format, Transfer

# The namespace with a 64-bit guard that covers long metadata.
ALSO_IN_SOFTWARE = 10

type Convert = Callable[[Blocks, Domain, Domain], tuple[Blocks, BadBlock | None]]


def name_of(namespace: disks.Namespace) -> str:
    place = "first" if namespace.tuple_first else "last"
    shape = f"{namespace.block_size}+{namespace.metadata_size}"
    name = f"guard{namespace.guard_bits}-type{namespace.pi_type}-{shape}"
    return f"{name}-{place}" if namespace.spare_size else name


def qemu_accepts_what_rsig_inserts(drive: Drive, convert: Convert) -> None:
    data = drive.random_blocks().data
    ours, bad = convert(Blocks(data), Domain(), drive.domain)
    assert bad is None
    expect_same(ours.data, data)
    assert drive.write(ours) == 0
    if drive.namespace.pi_type == 1:
        # Linux's block layer checks them too.
        assert drive.storage.attribute("integrity/read_verify") == "1"
        drive.storage.expect_data(drive.lba * drive.size, data)
    for field, damaged in drive.damages(ours):
        assert drive.write(damaged) == STATUS[field]


def qemu_accepts_what_rsig_converts(drive: Drive, convert: Convert) -> None:
    blocks, t10 = drive.t10_blocks()
    ours, bad = convert(blocks, t10, drive.domain)
    assert bad is None
    expect_same(ours.data, blocks.data)
    assert drive.write(ours) == 0


def qemu_refuses_each_field_of_a_spoilt_tuple(drive: Drive, convert: Convert) -> None:
    blocks, t10 = drive.t10_blocks()
    blocks = blocks._replace(data=flipped(blocks.data, VICTIM * drive.size))
    ours, bad = convert(blocks, t10, drive.domain)
    assert bad
    assert bad[:2] == ("guard", VICTIM * (drive.size + 8))
    for field in drive.checked:
        assert drive.write(ours, field) == STATUS[field]


def rsig_accepts_what_qemu_inserts(drive: Drive, convert: Convert) -> None:
    theirs = drive.protected_by_qemu()
    assert convert(theirs, drive.domain, Domain()) == (Blocks(theirs.data), None)
    if drive.namespace.tuple_first:
        uncovered = drive.with_other_spare_byte(theirs)
        assert drive.write(uncovered) == 0
        assert convert(uncovered, drive.domain, Domain())[1] is None


def rsig_catches_damage_to_them(drive: Drive, convert: Convert) -> None:
    theirs = drive.protected_by_qemu()
    offset = VICTIM * (drive.size + drive.namespace.metadata_size)
    for field, damaged in drive.damages(theirs):
        _, bad = convert(damaged, drive.domain, Domain())
        # QEMU says what the field should be, for the data and metadata as they now are.
        assert drive.command(WRITE, damaged, PRACT)[0] == 0
        _, right = drive.command(READ, drive.random_blocks(), 0)
        values = drive.value(right, field), drive.value(damaged, field)
        assert bad == BadBlock(field, offset, *values)


def both_make_the_same_metadata(drive: Drive, convert: Convert) -> None:
    """By way of the other guard, so that rsig computes this one over QEMU's spare bytes."""
    theirs, namespace = drive.protected_by_qemu(), drive.namespace
    format, size = (Format.T10_CRC, 8) if namespace.guard_bits == 64 else (Format.NVME_64, 16)
    other = Domain(format, 0, drive.size, namespace.spare_size + size, 7, ref_tag=900)
    between, bad = convert(theirs, drive.domain, other)
    assert bad is None
    assert convert(between, other, drive.domain) == (theirs, None)


def storage_tag_takes_the_upper_bits(drive: Drive, convert: Convert) -> None:
    """QEMU has no storage tags, so to it they are part of the reference tag."""
    low_bits = (drive.namespace.tuple_size - drive.namespace.guard_bits // 8 - 2) * 8 - 12
    storage_tag, ref_tag = divmod(drive.tag, 1 << low_bits)
    split = drive.domain._replace(storage_tag_bits=12, storage_tag=storage_tag, ref_tag=ref_tag)
    theirs = drive.protected_by_qemu()
    assert convert(theirs, split, Domain())[1] is None
    assert drive.write(convert(Blocks(theirs.data), Domain(), split)[0]) == 0
    _, bad = convert(theirs, split._replace(storage_tag=storage_tag ^ 0x800), Domain())
    assert bad == BadBlock("storagetag", 0, storage_tag ^ 0x800, storage_tag)


STEPS = (
    qemu_accepts_what_rsig_inserts,
    qemu_accepts_what_rsig_converts,
    qemu_refuses_each_field_of_a_spoilt_tuple,
    rsig_accepts_what_qemu_inserts,
    rsig_catches_damage_to_them,
    both_make_the_same_metadata,
    storage_tag_takes_the_upper_bits,
)


def judge(
    step: Callable[[Drive, Convert], None],
    drive: Drive,
    link: Link,
    transfer: Transfer,
    outgoing: bool,
    software: bool,
) -> None:
    meter = Meter(link.target)
    step(drive, partial(transfer.convert, outgoing=outgoing, software=software))
    rises = meter.rises()
    blocks = rises["sig_blocks_checked"] + rises["sig_blocks_generated"]
    assert blocks == 0 if software else blocks >= COUNT
    assert min(rises["sent_pkts"], rises["rcvd_pkts"]) >= 1
    assert rises["qp_errors"] == rises["icrc_errors"] == 0


def test_agree(guest, link, subcases):
    transfer = Transfer(link)
    for namespace, storage in zip(disks.DETACHED, attach(guest, disks.DETACHED), strict=True):
        assert storage.attribute("metadata_bytes") == str(namespace.metadata_size)
        drive = Drive(storage, namespace, lba=random.randrange(100, 200))
        paths = (False, True) if namespace.nsid == ALSO_IN_SOFTWARE else (False,)
        for software, outgoing, step in product(paths, (True, False), STEPS):
            way = f"{'software ' * software}{'WRITE' if outgoing else 'READ'}"
            name = f"{name_of(namespace)}, {way}: {step.__name__}"
            subcases.run(name, judge, step, drive, link, transfer, outgoing, software)
