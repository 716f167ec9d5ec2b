# SPDX-License-Identifier: GPL-2.0
"""ISA-L recomputes the tuples that each transport leaves in QEMU's NVMe images."""

import pytest

from vm.disks import CAPACITY, NAMESPACES

from ..lib.blocks import TUPLE, expect_right_tuple, pair_up
from ..lib.disk import MIB, Disk, Medium, expect_same
from ..lib.fixtures import each_transport


def check_image(image: bytes | bytearray, size: int, offset: int, payload: bytes) -> None:
    """All data blocks come first, and then one tuple for each."""
    first, count = offset // size, len(payload) // size
    data = bytes(image[offset : offset + len(payload)])
    tuples = bytes(image[CAPACITY + first * TUPLE.size :][: count * TUPLE.size])
    blocks = pair_up(data, tuples)
    assert len(blocks) * size == 2 * MIB, f"only {len(blocks)} blocks"
    for lba, block in enumerate(blocks, first):
        expect_right_tuple(block, lba)
    expect_same(data, payload)


def write_through(disk: Disk) -> tuple[bytearray, bytes]:
    """Returns the image and the payload.

    Without PI on the wire, the target's block layer would make valid tuples itself. The counters
    show that these came through rsig.
    """
    payload = disk.expect_protected_io(MIB, 2 * MIB)
    format = (disk.medium.sector_size, 1)
    (namespace,) = (each for each in NAMESPACES if (each.block_size, each.pi_type) == format)
    return bytearray(namespace.image(disk.guest.folder).read_bytes()), payload


@each_transport
@pytest.mark.parametrize("medium", [Medium(sector_size=512), Medium(sector_size=4096)], ids=str)
def test_tuples_agree_with_isal(disk, medium):
    image, payload = write_through(disk)
    check_image(image, medium.sector_size, MIB, payload)


def test_checker_notices_a_flipped_bit_and_unwritten_blocks(disk):
    image, payload = write_through(disk)
    lba = MIB // 512 + 7
    tuple_at = CAPACITY + lba * TUPLE.size
    for place, field in (lba * 512 + 100, "guard"), (tuple_at, "guard"), (tuple_at + 7, "reftag"):
        image[place] ^= 1
        with pytest.raises(AssertionError, match=f"block {lba}: {field}"):
            check_image(image, 512, MIB, payload)
        image[place] ^= 1
    check_image(image, 512, MIB, payload)

    with pytest.raises(AssertionError, match="guard"):
        check_image(image, 512, 32 * MIB, bytes(2 * MIB))
    with pytest.raises(AssertionError, match="only 1 blocks"):
        check_image(image, 512, MIB, payload[:512])
