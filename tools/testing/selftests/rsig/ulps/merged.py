# SPDX-License-Identifier: GPL-2.0
"""Merged I/O across a veth, with default settings and one error in each command.

The only rule: a successful write is on the medium, and a successful read is right.
nvme-rdma merges only I/Os whose data and tuples meet at page boundaries, so there the test
brings its own tuples.
"""

import itertools
import mmap
import os
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import device
from .batch import Batch, Verdict
from .cases import case, expect, plan
from .disk import Disk, Medium, check_format, connect, run

SEED = int(os.environ.get("MERGED_SEED", "0"))
ROUNDS = int(os.environ.get("MERGED_ROUNDS", "1"))

TARGET, INITIATOR = "rsig0", "rsig1"
ACROSS_VETH = (f"--netdev=net-{TARGET}", "--address=192.0.2.1")
MEDIA = {
    "nvme": (Medium("file", 1, 512), Medium("qemu", 1, 4096), Medium("qemu", 3, 4096)),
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


@contextmanager
def veth_links(engine: str) -> Iterator[None]:
    shell = ("bash", "-ec", 'source lib/checks.sh; source lib/veth.sh; "$@"', "bash")
    device.choose("engine", engine)
    run(*shell, "add_veth_links")
    try:
        for link in TARGET, INITIATOR:
            found = Path("/sys/class/infiniband", link, "engine").read_text().strip()
            expect(f"the engine of {link}", found, engine)
        yield
    finally:
        run(*shell, "remove_veth_links")


def transfer(batch: Batch, damage: Damage, block: int) -> Verdict:
    if damage.place == "memory":
        return batch.write(changing=block)
    if damage.place == "medium":
        batch.disk.rot(batch.lba + block)
        return batch.read(own_tuples=damage.own_tuples)
    link = INITIATOR if damage.is_write == (damage.place == "send") else TARGET
    with device.corrupting(damage.field, damage.place, block, link):
        return batch.write() if damage.is_write else batch.read(own_tuples=damage.own_tuples)


def errors_found() -> int:
    names = ("sig_guard_errors", "sig_reftag_errors")
    return sum(sum(device.counters(names, link).values()) for link in (TARGET, INITIATOR))


def try_damage(disk: Disk, damage: Damage, lba: int) -> Verdict:
    # At most 128 KiB, which is nvmet's largest command.
    if disk.transport == "nvme":
        whole_pages = random.randint(1, 16) * mmap.PAGESIZE // disk.medium.sector_size
        batch = Batch(disk, lba, [whole_pages, random.randint(1, 16)], own_tuples=True)
    else:
        batch = Batch(disk, lba, [random.randint(1, 2) for _ in range(random.randint(8, 16))])
    errors = errors_found()
    verdict = transfer(batch, damage, random.randrange(batch.blocks))

    unchecked = ("apptag",) if disk.medium.pi_type == 1 else ("apptag", "reftag")
    if damage.field in unchecked:
        expect("the list of failed I/Os", verdict.failed, [])
        expect("the verdict of a later read", batch.read(), Verdict([], []))
    elif damage.place in SIDES:
        # NVMe then tries again, and succeeds.
        expect("whether a device found the error", errors_found() > errors, True)
    else:
        expect("whether an I/O failed", bool(verdict.failed), True)
    return verdict


def wrong_results(disk: Disk, damages: tuple[Damage, ...] = DAMAGES) -> Counter[Damage]:
    check_format(disk)
    random.seed(f"{SEED} {disk.transport} {disk.medium}")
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


def test_connection(engine: str, transport: str) -> None:
    first, *others = MEDIA[transport]
    with connect(transport, first, *ACROSS_VETH) as connected:
        for disk in connected, *map(connected.add, others):
            backing, pi_type, size = disk.medium
            with case(f"{engine} {transport} {backing} type={pi_type} sector={size}"):
                expect("the number of wrong results", wrong_results(disk), {})


def main() -> None:
    engines = ("soft", "mlx5")
    with plan(len(engines) * sum(map(len, MEDIA.values())) + 1):
        for engine in engines:
            with veth_links(engine):
                for transport in MEDIA:
                    test_connection(engine, transport)

        with case("without the quirks, writes are lost"):
            device.choose("quirks", "off")
            damage = Damage(True, "send")
            with veth_links("soft"), connect("iser", Medium(), *ACROSS_VETH) as disk:
                expect("what lost one", list(wrong_results(disk, (damage,) * 4)), [damage])


if __name__ == "__main__":
    main()
