# SPDX-License-Identifier: GPL-2.0
"""rsig-disk add, and the options that belong to one transport."""

from ..lib.disk import Medium, connect
from ..lib.fixtures import each_transport

REFUSALS = {
    "add nvme": "nvme is not up",
    "add iser --no-pi": "an option of add must be",
    "up nvme --immediate-data": "--immediate-data does not go with nvme",
    "up iser --fabric-pi": "--fabric-pi does not go with --backing qemu",
    "up iser --target-only --netdev lo --local-invalidation": "does not go with --target-only",
}


def test_bad_arguments_are_refused(guest):
    for arguments, message in REFUSALS.items():
        guest.fails(message, f"rsig-disk {arguments}")


def test_failed_add_leaves_the_rest_working(guest, link):
    """The refusal comes at the last step, so everything has to be reversed."""
    guest.load("brd", "rd_nr=1", "rd_size=4096")
    first = connect(link, "iser", medium=Medium("file"))
    guest.fails("came up unprotected", "rsig-disk add iser --backing /dev/ram0")
    assert guest.find("/sys/block/sd*") == [first.sysfs]
    guest.unload("brd")

    second = first.add(Medium("file", 3))
    assert guest.run("rsig-disk show iser disk").split() == [first.path, second.path]
    guest.run(f"mkfs.ext4 -q -F {second} 1M")
    with guest.mounted(second.path):
        guest.fails(f"{second} is mounted", "rsig-disk down iser")
    first.disconnect()
    assert not guest.find("/sys/kernel/config/target/core/*_[0-9]*")


@each_transport
def test_added_disks_are_protected(link, transport):
    first = connect(link, transport)
    for medium in Medium("qemu", 3, 4096), Medium("file", 1, 4096):
        first.add(medium).expect_protected_io()
