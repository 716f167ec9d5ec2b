# SPDX-License-Identifier: GPL-2.0
"""The peers that need no RDMA: NVMe/TCP and iSCSI/TCP, both with digests."""

import os

from testing.lib.disk import (
    IQN,
    Disk,
    Medium,
    await_disk,
    await_fabric_namespace,
    link_options,
    start_iscsid,
)
from testing.lib.link import Link

NQN = "nqn.2026-01.invalid.rsig:tcp"
NVMET = "/sys/kernel/config/nvmet"
PORT = 4421


def connect_nvme(link: Link, medium: Medium) -> Disk:
    target, initiator = link.target.guest, link.initiator.guest
    target.load("nvmet_tcp")
    initiator.load("nvme_tcp")
    subsystem, port = f"{NVMET}/subsystems/{NQN}", f"{NVMET}/ports/{PORT}"
    for folder in subsystem, f"{subsystem}/namespaces/1", port:
        target.make_folders(folder)
        target.defer(target.call, os.rmdir, folder)
    for path, value in {
        f"{subsystem}/attr_allow_any_host": "1",
        f"{subsystem}/namespaces/1/device_path": medium.backing,
        f"{subsystem}/namespaces/1/enable": "1",
        f"{port}/addr_trtype": "tcp",
        f"{port}/addr_adrfam": "ipv4",
        f"{port}/addr_traddr": link.address,
        f"{port}/addr_trsvcid": str(PORT),
    }.items():
        target.write(path, value)
    target.symlink(subsystem, f"{port}/subsystems/{NQN}")
    target.defer(target.remove, f"{port}/subsystems/{NQN}")

    initiator.run(
        f"nvme connect --transport tcp --traddr {link.address} --trsvcid {PORT} --nqn {NQN}"
        " --hdr-digest --data-digest --keep-alive-tmo 60"
    )
    initiator.defer(initiator.run, "nvme disconnect --nqn", NQN)
    return await_fabric_namespace(link, nqn=NQN)


def connect_iscsi(link: Link, medium: Medium) -> Disk:
    """LIO's portal for iSER takes TCP too."""
    guest = link.initiator.guest
    options = "--target-only", "--no-pi", "--immediate-data", *medium.options()
    link.target.guest.run("rsig-disk up iser", *options, *link_options(link))
    for module in "iscsi_tcp", "sd_mod":
        guest.load(module)
    start_iscsid(guest)
    node = f"iscsiadm --mode node --targetname {IQN} --portal {link.address}"
    guest.run(f"{node} --op new")
    for digest in "HeaderDigest", "DataDigest":
        guest.run(f"{node} --op update --value CRC32C --name", f"node.conn[0].iscsi.{digest}")
    guest.run(f"{node} --login")
    guest.defer(guest.run, f"{node} --logout")
    digests = guest.read_each("/sys/class/iscsi_connection/*/*_digest")
    assert [*digests.values()] == ["1", "1"], digests
    path = await_disk(guest, "/sys/class/iscsi_session/*/device/target*/*/block/*")
    disk = Disk(link, "iser", path)
    disk.await_partition_scan()
    return disk
