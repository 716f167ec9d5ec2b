# SPDX-License-Identifier: GPL-2.0
"""rsig-disk --file keeps what is in a file, and its targets admit only named initiators."""

import random

import pytest

from ..agent import files
from ..harness.guest import SCRATCH, Guest
from ..lib.blocks import protect, tuples_of
from ..lib.disk import (
    IO_LENGTH,
    IO_OFFSET,
    IQN,
    MIB,
    NQN,
    Medium,
    Storage,
    connect,
    expect_same,
    failing_with,
    link_options,
    start_iscsid,
)
from ..lib.fixtures import each_transport
from ..lib.link import Link
from ..lib.medium import expect_file_tuples

NAME = '-my "disk" $(touch ran);*.img'
FILE = f"{SCRATCH}/{NAME}"
FORMAT = Medium("file", 3, 4096)
NEW_FILE = ("--file", NAME, "--size=4mib", "--type=3", "--sector-size=4096")


def expect_refusal(link: Link, message: str, file: str, *options: str) -> None:
    command = "rsig-disk up iser"
    link.target.guest.fails(message, command, *link_options(link), "--file", file, *options)


def serve_only(link: Link, transport: str, *options: str) -> None:
    link.target.guest.run(f"rsig-disk up {transport} --target-only", *link_options(link), *options)


def copy(guest: Guest, name: str, *suffixes: str) -> None:
    for suffix in suffixes:
        guest.run("cp", FILE + suffix, name + suffix)


@pytest.fixture
def file(guest: Guest, link: Link) -> Storage:
    """One that rsig-disk has made, and no longer serves."""
    serve_only(link, "iser", *NEW_FILE)
    guest.run("rsig-disk down iser")
    return Storage(guest, FILE)


def test_files_outlast_the_connection(guest, link):
    disk = connect(link, "nvme", *NEW_FILE, medium=FORMAT)
    assert disk.backing.path == FILE
    expect_refusal(link, "is served already", FILE)
    copy(guest, "copy", "", ".protection", ".rsig")
    expect_refusal(link, "is a copy", "copy")
    data = disk.write_random(0)
    guest.run(f"mkfs.ext4 -q -F -E lazy_itable_init=0 {disk}")
    with guest.mounted(disk.path):
        guest.write("/mnt/kept", data)
    disk.disconnect()
    expect_file_tuples(Storage(guest, FILE), 3, 4096, IO_LENGTH)

    disk = connect(link, "iser", "--file", FILE, medium=FORMAT)
    with guest.mounted(disk.path, "-oro"):
        expect_same(guest.read_bytes("/mnt/kept"), data)
    disk.disconnect()
    assert not guest.exists("ran")


def test_nothing_is_reformatted(guest, link, file):
    def contents() -> list[str]:
        return sorted(guest.run("find . -type f -exec cksum {} +").splitlines())

    guest.call(files.write, FILE, random.randbytes(IO_LENGTH), 0)
    guest.call(files.write, f"{FILE}.protection", random.randbytes(512), 0)
    copy(guest, "grown", "", ".protection", ".rsig")
    guest.run("truncate --size +4K grown")
    copy(guest, "bare", "", ".rsig")
    copy(guest, "orphan", ".protection")
    guest.write("odd", random.randbytes(1000))
    before = contents()

    expect_refusal(link, "has --type 3", FILE, "--type=1")
    expect_refusal(link, "has --sector-size 4096", FILE, "--sector-size=512")
    expect_refusal(link, "is never resized", FILE, "--size=2M")
    expect_refusal(link, "belongs to", f"{FILE}.protection")
    expect_refusal(link, "does not fit", "grown")
    expect_refusal(link, "is lost", "bare")
    expect_refusal(link, "orphan.protection' is there", "orphan", "--size=4M")
    expect_refusal(link, "not a multiple of 512", "odd")
    expect_refusal(link, "--size makes a new disk", "new")
    expect_refusal(link, "no room", "new", "--size=1000T")
    expect_refusal(link, "has a comma", "new,fd_dev_size=512", "--size=4M")
    expect_refusal(link, "longer than 255", "0" * 250, "--size=4M")
    expect_refusal(link, "not a regular file", "/dev/null")
    assert contents() == before


def test_tuples_of_another_tool_are_kept(guest, link):
    """They are also kept up to date for an initiator without PI."""
    (block,) = blocks = [protect(random.randbytes(4096), 0)]
    guest.write(FILE, block.data.ljust(4 * MIB, b"\0"))
    guest.write(f"{FILE}.protection", tuples_of(blocks).ljust(4 * MIB // 512, b"\xff"))
    expect_refusal(link, "name it with --type", FILE)

    disk = connect(link, "iser", "--file", FILE, "--type=3", pi=False)
    assert disk.attribute("queue/logical_block_size") == "4096"
    disk.write_random()
    guest.run(f"blkdiscard --force --zeroout --offset {IO_OFFSET} --length 8K {disk}")
    disk.expect_data(IO_OFFSET, bytes(8192))
    disk.disconnect()
    assert guest.read("/sys/module/ib_iser/parameters/pi_enable") == "Y"
    expect_file_tuples(Storage(guest, FILE), 3, 4096, IO_LENGTH + 4096)


@each_transport
def test_plain_image_is_protected_from_its_next_write(guest, link, transport):
    image = random.randbytes(65536)
    guest.write("image", image)
    disk = connect(link, transport, "--file", "image")
    disk.expect_data(0, image)
    disk.write(0, image)

    # The file rots.
    guest.call(files.write, "image", bytes(16), 0, 640)
    with failing_with():
        disk.read(512, 512)
    disk.expect_data(0, image[:512])


def test_stranger_is_refused_by_nvme(guest, link):
    friend = "nqn.2026-01.invalid.rsig:friend"
    login = f"nvme connect --transport rdma --traddr {link.address} --keep-alive-tmo 60 --nqn {NQN}"
    guest.load("nvme_rdma")
    serve_only(link, "nvme", *NEW_FILE, "--allow", f"{friend}\n")
    log = guest.log.watch()
    guest.fails("could not add new controller", login)
    assert log.lines("connect by host .* not allowed")
    guest.run(f"{login} --hostnqn {friend} --hostid 00000000-0000-4000-8000-000000000009")
    guest.run("nvme disconnect --nqn", NQN)


def test_stranger_is_refused_by_iser(guest, link):
    node = f"iscsiadm --mode node --targetname {IQN} --portal {link.address} --interface iser"
    guest.load("ib_iser")
    serve_only(link, "iser", *NEW_FILE, "--allow=iqn.2026-01.invalid.rsig:friend")
    start_iscsid(guest)
    guest.run(f"{node} --op new")
    guest.run(f"{node} --op update --name node.session.initial_login_retry_max --value 1")
    log = guest.log.watch()
    # LIO's disconnection can overtake its answer, so only its log is sure to have the cause.
    guest.fails("Could not login", f"{node} --login")
    assert log.lines("rsig:node1 is not authorized")
    guest.run("rsig-disk down iser")

    serve_only(link, "iser", "--file", FILE, "--allow=InitiatorName=IQN.2026-01.invalid.rsig:Node1")
    guest.run(f"{node} --login")
    guest.run(f"{node} --logout")
