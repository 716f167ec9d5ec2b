# SPDX-License-Identifier: GPL-2.0
"""The options of rsig-disk, its refusals and its clean-up."""

import pytest

from ..harness.guest import Guest
from ..harness.tidying import inventory
from ..lib.disk import IO_OFFSET, Medium, connect_alone
from ..lib.fixtures import each_transport

REFUSALS = {
    "": "the command must be",
    "up srp": "the transport must be",
    "up nvme --fast": "unknown option '--fast'",
    "up nvme --type": "--type needs a value",
    "up nvme --type=2": "--type must be one of 1, 3",
    "up nvme --sector-size 520": "--sector-size must be",
    "up nvme --provider siw": "--provider must be",
    "up nvme --backing tape": "--backing must be",
    "up iser --address ../x": "--address must be",
    "up nvme --file x --backing file": "--backing does not go with --file",
    "up nvme --size 1G": "--size needs --file",
    "up nvme --file x --size 1.5G": "--size must be",
    "up nvme --file x --size 99999999999T": "is too large",
    "up nvme --allow nqn.a/../b": "not the name of an nvme initiator",
    "up nvme --backing /dev/sda --type 3": "--type does not go with",
    "up nvme --target-only --initiator-only": "exclude each other",
    "up nvme --target-only": "--target-only needs --netdev",
    "up nvme --initiator-only --netdev lo --address 2001:db8::1 --source 192.0.2.2": "both be IPv4",
    "down nvme": "nvme is not up",
    "show iser disk": "iser is not up",
}


@pytest.fixture(autouse=True)
def _leaves_nothing(guest: Guest) -> None:
    """rsig-disk has to clear up, before the harness does."""

    def state() -> tuple[set[str], str]:
        return inventory(guest), guest.run("ip -oneline address show scope global")

    def check(before: tuple[set[str], str]) -> None:
        assert state() == before

    guest.defer(check, state())


def test_bad_arguments_are_refused(guest):
    assert "--initiator-only" in guest.run("rsig-disk --help")
    for arguments, message in REFUSALS.items():
        guest.fails(message, f"rsig-disk {arguments}")
    guest.fails("needs --allow", "env RSIG_DISK_ALLOW= rsig-disk up nvme --target-only --netdev lo")


def test_failed_set_up_leaves_nothing(guest):
    odd = "$(touch ran);`touch ran`"
    guest.fails(f"no netdev '{odd}'", "rsig-disk up nvme --netdev", odd)
    guest.fails(f"/{odd} is not a block device", "rsig-disk up nvme --backing", f"/{odd}")
    guest.fails("ip address add", "rsig-disk up nvme --address 192.0.2.256")
    assert not guest.exists("ran")


def test_port_of_another_target_is_left_alone(guest):
    port = "/sys/kernel/config/nvmet/ports/4420"
    guest.load("nvmet")
    guest.make_folders(port)
    guest.defer(guest.run, "rmdir", port)
    guest.fails(f"{port} exists already", "rsig-disk up nvme")
    assert guest.exists(port)


@each_transport
def test_unprotected_medium_is_refused(guest, transport):
    """This fails at the last step, so everything has to be reversed."""
    guest.load("brd", "rd_nr=1", "rd_size=4096")
    guest.fails("came up unprotected", f"rsig-disk up {transport} --backing /dev/ram0")


@pytest.mark.parametrize(
    ("transport", "medium"),
    [
        ("nvme", Medium("qemu", 3, 4096)),
        ("nvme", Medium("scsi_debug", 1, 4096)),
        ("iser", Medium("scsi_debug", 3, 512)),
        ("nvme", Medium("file", 1, 4096)),
        ("iser", Medium("file", 1, 4096)),
    ],
    ids=str,
)
def test_gives_the_medium(guest, transport, medium):
    disk = connect_alone(guest, transport, medium=medium)
    disk.expect_format()
    disk.backing.expect_data(IO_OFFSET, disk.expect_protected_io())
    disk.disconnect()


@pytest.mark.parametrize(
    ("transport", "option"), [("nvme", "--no-pi"), ("iser", "--no-pi"), ("nvme", "--provider=rxe")]
)
def test_is_unprotected(guest, transport, option):
    disk = connect_alone(guest, transport, option)
    assert disk.attribute("integrity/format") == "none"
    disk.expect_data(IO_OFFSET, disk.write_random())
    disk.disconnect()


def test_two_disks_share_a_link(guest):
    first, disk = connect_alone(guest, "iser", "--backing=file"), connect_alone(guest, "nvme")
    guest.fails("up already", "rsig-disk up nvme")
    first.disconnect()
    guest.fails("which is not rxe", "rsig-disk up iser --provider rxe")
    disk.expect_protected_io()

    guest.run(f"mkfs.ext4 -q -F {disk} 4M")
    with guest.mounted(disk.path):
        guest.fails(f"{disk} is mounted", "rsig-disk down nvme")
    guest.run(f"mkswap --quiet {disk} 1024")
    guest.run(f"swapon {disk}")
    guest.fails(f"{disk} is mounted", "rsig-disk down nvme")
    guest.run(f"swapoff {disk}")
    disk.disconnect()
