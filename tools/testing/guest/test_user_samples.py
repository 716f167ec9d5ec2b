# SPDX-License-Identifier: GPL-2.0
"""The programs in samples/user, built against the package alone and run without privileges."""

import random

import pytest

from ..harness.commands import Result
from ..lib.blocks import Block, data_of, protect
from ..lib.disk import NQN, Disk, Medium, connect
from ..lib.installed import Background, attempt, await_listener, build, install
from ..lib.medium import CHECK_APPTAG, Namespace, expect_stored

LBA, COUNT, VICTIM, APPTAG = 1000, 24, 13, 0x5349
# The sample's name for each field, and NVMe's status.
FIELDS = {
    "guard": ("guard", 0x282),
    "apptag": ("application tag", 0x283),
    "reftag": ("reference tag", 0x284),
}


@pytest.fixture(scope="session")
def samples(request: pytest.FixtureRequest) -> dict[str, bytes]:
    return build(request, "samples/user", "nvme-pi", "counter")


def new_blocks(disk: Disk) -> list[Block]:
    size = disk.medium.sector_size
    return [protect(random.randbytes(size), LBA + index, APPTAG) for index in range(COUNT)]


def nvme_pi(disk: Disk, verb: str) -> Result:
    link = disk.link
    return attempt(link.initiator, "./nvme-pi", link.address, NQN, verb, LBA, COUNT, verb, APPTAG)


def write(disk: Disk, blocks: list[Block]) -> Result:
    disk.guest.write("write", data_of(blocks))
    return nvme_pi(disk, "write")


def expect_written(disk: Disk) -> None:
    """ISA-L has made the tuples that the medium must hold, and the stock host checks them too."""
    link, blocks = disk.link, new_blocks(disk)
    meter = link.meter()
    assert write(disk, blocks) == (0, "", "")
    meter.at(link.initiator).expect(sig_blocks_generated=COUNT, sig_blocks_checked=0)
    meter.at(link.target).expect(sig_blocks_generated=0, sig_blocks_checked=COUNT)
    link.expect_no_errors(meter)
    expect_stored(disk, LBA, blocks)
    disk.expect_data(LBA * disk.medium.sector_size, data_of(blocks))


def store(disk: Disk) -> list[Block]:
    """Through the stock host."""
    blocks = new_blocks(disk)
    assert Namespace(disk, disk.medium.sector_size).write(LBA, blocks, CHECK_APPTAG, APPTAG) == 0
    return blocks


def expect_read(disk: Disk) -> None:
    link, blocks = disk.link, store(disk)
    meter = link.meter()
    assert nvme_pi(disk, "read") == (0, "", "")
    meter.at(link.initiator).expect(sig_blocks_generated=0, sig_blocks_checked=COUNT)
    link.expect_no_errors(meter)
    assert disk.guest.read_bytes("read") == data_of(blocks)
    disk.guest.remove("read")


def expect_bad_read(disk: Disk, field: str) -> None:
    link, good = disk.link, getattr(store(disk)[VICTIM], field)
    meter = link.meter()
    with link.target.corrupting(field, "send", VICTIM):
        result = nvme_pi(disk, "read")
    meter.at(link.initiator).expect(**{f"sig_{field}_errors": 1})
    # As in mlx5dv, the guard that is expected is the tuple's.
    expected, actual = (good ^ 1, good) if field == "guard" else (good, good ^ 1)
    place = f"{FIELDS[field][0]} at LBA {LBA + VICTIM}"
    assert result == (1, "", f"nvme-pi: bad {place}: expected {expected:#x}, actual {actual:#x}\n")
    assert not disk.guest.exists("read")


def expect_bad_write(disk: Disk, field: str) -> None:
    link, blocks = disk.link, store(disk)
    meter = link.meter()
    with link.initiator.corrupting(field, "send", VICTIM):
        result = write(disk, new_blocks(disk))
    meter.at(link.target).expect(**{f"sig_{field}_errors": 1})
    assert result.status == 1
    assert f"NVMe status {FIELDS[field][1]:#x}" in result.errors
    expect_stored(disk, LBA, blocks)


@pytest.mark.parametrize(
    ("engine", "medium"), [("soft", Medium()), ("mlx5", Medium(sector_size=4096))], ids=str
)
def test_nvme_host_protects_its_blocks(guest, link, medium, samples, subcases):
    install(guest, samples)
    disk = connect(link, "nvme", medium=medium)
    disk.await_partition_scan()
    with link.rising(sig_misuses=0):
        subcases.run("write", expect_written, disk)
        subcases.run("read", expect_read, disk)
        for field in FIELDS:
            subcases.run(f"read with a bad {field}", expect_bad_read, disk, field)
            subcases.run(f"write with a bad {field}", expect_bad_write, disk, field)


def test_nvme_host_refuses_a_target_without_pi(guest, link, samples):
    install(guest, samples)
    result = nvme_pi(connect(link, "nvme", pi=False), "read")
    assert result == (1, "", "nvme-pi: the target offers no type 1 PI on namespace 1\n")


def test_counter_frees_buffers_under_loss(guest, link, samples):
    install(guest, samples)
    for device in link.devices:
        device.tc("qdisc add", "root netem loss 5%")
    meter = link.meter()
    owner = Background(link.target, "./counter offer", link.address)
    await_listener(guest, 14792)
    assert attempt(link.initiator, "./counter fetch", link.address) == (
        0,
        "read 250 intact buffers\n",
        "",
    )
    assert owner.wait() == (0, "", "reused the buffer 250 times\n")
    assert all(device.qdisc_count("drops") >= 1 for device in link.devices)
    # READs were asked for again, and no count had to wait for the reader.
    assert meter.at(link.target)["duplicate_pkts"] >= 1
    meter.expect(delayed_read_counts=0, qp_errors=0)
