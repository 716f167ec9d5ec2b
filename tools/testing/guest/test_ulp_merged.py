# SPDX-License-Identifier: GPL-2.0
"""Merged I/O with one error in each command: no write is lost, and no read is wrong.

nvme-rdma merges only I/Os whose data and tuples meet at page boundaries, so there the test
brings its own tuples. Linux 7.3.11 copies those of a type 1 write to a buffer of its own, so
only type 3 has merged NVMe writes.
"""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import pytest

from ..harness.settings import number
from ..lib.batch import Batch, Verdict
from ..lib.device import choose
from ..lib.disk import Disk, Medium, connect
from ..lib.fixtures import each_engine
from ..lib.medium import rot

SEED, ROUNDS = number("MERGED_SEED", 0, least=0), number("MERGED_ROUNDS", 1)
PAGE_SIZE = 4096
MEDIA = {
    "nvme": (
        Medium("file", 1, 512),
        Medium("qemu", 1, 4096),
        Medium("qemu", 3, 512),
        Medium("qemu", 3, 4096),
    ),
    "iser": (Medium("file", 1, 512), Medium("file", 1, 4096), Medium("qemu", 3, 4096)),
}


class Damage(NamedTuple):
    is_write: bool
    # "send" or "receive" on the wire, "memory" before a write, or "medium" before a read.
    place: str
    field: str = "data"
    own_tuples: bool = False


FIELDS, SIDES = ("data", "guard", "apptag", "reftag"), ("send", "receive")
DAMAGES = (
    *itertools.starmap(Damage, itertools.product((True, False), SIDES, FIELDS)),
    Damage(True, "memory"),
    Damage(False, "medium"),
    Damage(False, "medium", own_tuples=True),
    Damage(False, "receive", own_tuples=True),
)


def transfer(batch: Batch, damage: Damage, block: int) -> Verdict:
    if damage.place == "memory":
        return batch.write(changing=block)
    if damage.place == "medium":
        rot(batch.disk, batch.lba + block)
        return batch.read(own_tuples=damage.own_tuples)
    device = batch.disk.link.end(damage.place, damage.is_write)
    with device.corrupting(damage.field, damage.place, block):
        return batch.write() if damage.is_write else batch.read(own_tuples=damage.own_tuples)


def try_damage(disk: Disk, damage: Damage, lba: int) -> Verdict:
    # At most 128 KiB, which is nvmet's largest command.
    if disk.transport == "nvme":
        whole_pages = random.randint(1, 16) * PAGE_SIZE // disk.medium.sector_size
        counts = [whole_pages, random.randint(1, 16)]
        batch = Batch(disk, lba, counts, own_tuples=True, writes_whole=disk.medium.pi_type == 1)
    else:
        batch = Batch(disk, lba, [random.randint(1, 2) for _ in range(random.randint(8, 16))])
    meter = disk.link.meter()
    verdict = transfer(batch, damage, random.randrange(batch.blocks))

    unchecked = ("apptag",) if disk.medium.pi_type == 1 else ("apptag", "reftag")
    if damage.field in unchecked:
        assert verdict.failed == []
        assert batch.read() == Verdict([], [])
    elif damage.place in SIDES:
        # NVMe then tries again, and succeeds.
        rises = meter.rises()
        assert rises["sig_guard_errors"] + rises["sig_reftag_errors"] > 0
    else:
        assert verdict.failed
    return verdict


def wrong_results(disk: Disk, damages: tuple[Damage, ...]) -> Counter[Damage]:
    random.seed(f"{SEED} {disk.transport} {disk.medium!r}")
    wrong: Counter[Damage] = Counter()
    for damage in damages * ROUNDS:
        # Near the start of a disk, ib_iser's wrong sector is still within the command.
        lba = random.randrange(random.choice((3, 16000)))
        try:
            wrong[damage] += len(try_damage(disk, damage, lba).wrong)
        except Exception as error:
            error.add_note(f"with {damage} near LBA {lba}")
            raise
    return +wrong


@each_engine
@pytest.mark.parametrize(
    ("transport", "medium"),
    [(transport, medium) for transport, media in MEDIA.items() for medium in media],
    ids=str,
)
def test_no_result_is_wrong(disk):
    assert wrong_results(disk, DAMAGES) == {}


def test_writes_are_lost_without_the_quirks(guest, link):
    choose(guest, "quirks", "off")
    disk = connect(link, "iser")
    disk.keep_connection()
    damage = Damage(True, "send")
    assert list(wrong_results(disk, (damage,) * 4)) == [damage]
