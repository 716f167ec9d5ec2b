# SPDX-License-Identifier: GPL-2.0
"""Returns a guest to the state that it booted in, but for the modules that it has loaded."""

from ..agent import files
from .guest import SCRATCH, Guest
from .waiting import eventually

_DOOMED = 99
_OBJECTS = (
    "/mnt/*",
    "/run/netns/*",
    "/run/rsig-disk/*",
    "/sys/block/sd*",
    "/sys/class/infiniband/*",
    "/sys/class/iscsi_session/*",
    "/sys/class/net/*/ifindex",
    "/sys/class/nvme-fabrics/ctl/nvme*",
    *(f"/sys/kernel/config/nvmet/{kind}/*" for kind in ("hosts", "ports", "subsystems")),
    "/sys/kernel/config/target/core/*_[0-9]*",
    "/sys/kernel/config/target/iscsi/iqn*",
    "/sys/kernel/config/target/loopback/naa*",
    "/sys/kernel/debug/rdma_rsig/*/",
    *(f"{folder}/iscsi/nodes/*/*" for folder in ("/etc", "/var/lib")),
)


def iscsid_is_listening(guest: Guest) -> bool:
    return "@ISCSIADM" in guest.read("/proc/net/unix")


def inventory(guest: Guest) -> set[str]:
    """Returns all that a case or rsig-disk may set up, except for modules and QEMU's disks."""
    return {*guest.find(*_OBJECTS), *(["iscsid"] if iscsid_is_listening(guest) else [])}


def tidy(guest: Guest, pristine: set[str]) -> None:
    def remove(program: str, commands: list[str]) -> None:
        # One removal may take another's object along, so it is the inventory that judges.
        if commands:
            guest.attempt(f"{program} --force --batch -", stdin="\n".join([*commands, ""]))

    for transport in guest.names("/run/rsig-disk/nvme", "/run/rsig-disk/iser"):
        guest.run("rsig-disk down", transport)
    remove("rdma", [f"link delete {name}" for name in guest.names("/sys/class/infiniband/*")])
    netdevs = [path for path in guest.find("/sys/class/net/*/ifindex") if path not in pristine]
    # As a group they share their waits, and none is missing because its peer has gone first.
    commands = [f"link set {path.split('/')[-2]} group {_DOOMED}" for path in netdevs]
    commands += [f"link delete group {_DOOMED}"] if netdevs else []
    remove("ip", commands + [f"netns delete {name}" for name in guest.names("/run/netns/*")])
    guest.call(files.empty, SCRATCH)
    eventually(
        lambda: inventory(guest) == pristine,
        lambda: f"the case has left {inventory(guest) ^ pristine}",
    )
