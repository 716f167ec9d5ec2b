# SPDX-License-Identifier: GPL-2.0
"""SRP and NFS, which have no PI, between two rsig links. APPEND=ULPS=srp or nfs runs one.

The servers are on rsig0, and the clients on peer0 in its own namespace.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from ..agent import files
from ..harness.guest import SCRATCH
from ..harness.settings import some_of
from ..harness.subcases import Subcases
from ..harness.waiting import eventually
from ..lib.device import Device
from ..lib.disk import MIB, Storage, await_disk, await_qemu_namespace
from ..lib.link import INITIATOR_ADDRESS, Link, with_peer

SRP_PORT, NFS_PORT = 5555, 20049
PATH_MTU = 4096
PLAIN_NSID = 5
LIO = "/sys/kernel/config/target"
EXPORTED = f"{SCRATCH}/exported"
AS_CLIENT = "nsenter --net=/run/netns/peer"


@contextmanager
def arriving_at(link: Link, device: Device) -> Iterator[None]:
    """It must receive the packets that a MiB needs."""
    meter = link.meter()
    yield
    assert meter.at(device)["rcvd_pkts"] >= MIB // PATH_MTU
    meter.expect(sig_blocks_checked=0, sig_blocks_generated=0, malformed_pkts=0)
    meter.expect(remote_access_errors=0, invalid_requests=0)
    link.expect_no_errors(meter)


def move_data(link: Link, at_client: str, at_server: str) -> None:
    """Each side reads what the other wrote to the same storage, and neither uses its page cache."""
    near, far = (Storage(link.target.guest, path) for path in (at_client, at_server))
    with arriving_at(link, link.target):
        data = near.write_random(0, MIB)
    far.expect_data(0, data)

    data = far.write_random(0, MIB)
    with arriving_at(link, link.initiator):
        near.expect_data(0, data)

    # Small transfers travel inside SENDs, and many are under way at once.
    with arriving_at(link, link.target):
        sizes = "--bssplit=512/30:4k/30:9k/30:64k/10"
        near.verify_with_fio(f"--name=mixed --size=1M --iodepth=16 {sizes}")
    with arriving_at(link, link.initiator):
        near.expect_data(0, far.read(0, MIB))


def await_only_gsi_qp(*devices: Device) -> None:
    eventually(lambda: all(" qp 1 " in device.resources() for device in devices))


def use_srp(link: Link, _subcases: Subcases) -> None:
    guest = link.target.guest
    backing = await_qemu_namespace(guest, PLAIN_NSID)
    guest.run("modprobe --all target_core_iblock ib_srpt sd_mod ib_srp")
    # They would take resources on the devices of later cases.
    guest.defer(guest.unload, "ib_srp", "ib_srpt")
    guest.defer(guest.call, files.empty, LIO)

    # ib_srpt names a port by its first GID, and an initiator by the address that it connects to.
    tpg = f"{LIO}/srpt/{guest.read(f'{link.target.sysfs}/ports/1/gids/0')[20:]}/tpgt_1"
    acl, store = f"{tpg}/acls/{link.address}", f"{LIO}/core/iblock_0/rsig"
    guest.make_folders(store, f"{tpg}/lun/lun_0", f"{acl}/lun_0")
    guest.write(f"{store}/control", f"udev_path={backing}")
    guest.write(f"{store}/enable", 1)
    guest.symlink(store, f"{tpg}/lun/lun_0/rsig")
    guest.symlink(f"{tpg}/lun/lun_0", f"{acl}/lun_0/rsig")
    guest.write(f"{tpg}/enable", 1)
    guest.write(f"{LIO}/srpt/discovery_auth/rdma_cm_port", SRP_PORT)

    guid = guest.read("/sys/module/ib_srpt/parameters/srpt_service_guid").removeprefix("0x")
    guest.run(
        f"{AS_CLIENT} tee /sys/class/infiniband_srp/srp-peer0-1/add_target",
        stdin=f"id_ext={guid},ioc_guid={guid},dest={link.address}:{SRP_PORT}\n",
    )
    ports = "/sys/class/srp_remote_ports/*"
    move_data(link, await_disk(guest, f"{ports}/device/../target*/*/block/*"), backing)

    for port in guest.find(ports):
        guest.write(f"{port}/delete", 1)
    await_only_gsi_qp(*link.devices)
    guest.write(f"{tpg}/enable", 0)
    guest.write(f"{LIO}/srpt/discovery_auth/rdma_cm_port", 0)


def mount_nfs(link: Link, version: str, path: str) -> None:
    guest, data = link.target.guest, f"data{version}"
    names = [f"a-name-that-makes-the-listing-long-{version}-{n}" for n in range(100, 300)]
    for name in data, *names:
        guest.write(f"{EXPORTED}/{name}", b"")
    options = f"vers={version},proto=rdma,port={NFS_PORT},nolock"
    guest.run(f"{AS_CLIENT} mount -t nfs -o {options} {link.address}:{path} /mnt")

    move_data(link, f"/mnt/{data}", f"{EXPORTED}/{data}")
    # A long reply that is not file data comes in a chunk of its own kind.
    assert guest.names(f"/mnt/a-name-*-{version}-*") == names

    guest.run("umount /mnt")
    await_only_gsi_qp(link.initiator)


def use_nfs(link: Link, subcases: Subcases) -> None:
    guest = link.target.guest
    guest.run("modprobe --all nfsd rpcrdma")
    guest.defer(guest.unload, "rpcrdma")
    guest.make_folders(EXPORTED)
    for kind, path in ("tmpfs", "/var/lib/nfs"), ("nfsd", "/proc/fs/nfsd"), ("tmpfs", EXPORTED):
        guest.run("mount -t", kind, kind, path)
        guest.defer(guest.run, "umount --lazy", path)
    guest.write("/var/lib/nfs/etab", b"")
    options = "rw,insecure,no_root_squash,no_subtree_check,fsid=0"
    guest.run(f"exportfs -i -o {options} {INITIATOR_ADDRESS}:{EXPORTED}")
    guest.defer(guest.run, "exportfs -ua")
    guest.start("rpcbind -f")
    eventually(lambda: guest.attempt("rpcinfo -p").status == 0)
    guest.start("rpc.mountd --foreground")
    eventually(lambda: "mountd" in guest.run("rpcinfo -p"))
    # Version 4 opens no file until the grace period is over. This is the shortest.
    guest.run(f"rpc.nfsd --rdma={NFS_PORT} --grace-time 10 4")
    guest.defer(await_only_gsi_qp, link.target)
    guest.defer(guest.run, "rpc.nfsd 0")

    for version, path in ("3", EXPORTED), ("4.2", "/"):
        subcases.run(f"version {version}", mount_nfs, link, version, path)


ULPS = {"srp": use_srp, "nfs": use_nfs}


@pytest.mark.parametrize("ulp", some_of("ULPS", [*ULPS]))
def test_moves_data(guest, subcases, ulp):
    guest.defer(guest.unload, "rdma_rsig")
    ULPS[ulp](with_peer(guest), subcases)
