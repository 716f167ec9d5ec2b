# SPDX-License-Identifier: GPL-2.0
"""The commands of Documentation/setup.rst, as they stand."""

import os
import shlex

import pytest

from ..agent import files
from ..harness.guest import SCRATCH, Guest
from ..harness.waiting import eventually
from ..lib.device import Device, rising
from ..lib.disk import (
    CONTROLLERS,
    IO_LENGTH,
    IO_OFFSET,
    Disk,
    Storage,
    await_disk,
    await_fabric_namespace,
    expect_same,
    start_iscsid,
)
from ..lib.link import TARGET_ADDRESS, Link
from ..lib.manual import blocks
from ..lib.medium import expect_file_tuples

FILE = f"{SCRATCH}/my disk.img"
NVMET = "/sys/kernel/config/nvmet"
# What the manual's blocks pass on to each other.
VARIABLES = "FILE SIZE TARGET TARGET2 UUID STORE LOOP MEDIUM NQN TPG ACL NODE"


class Reader:
    """Types the manual's commands into one shell."""

    def __init__(self, guest: Guest) -> None:
        self.guest, device = guest, Device(guest, "rsig0", "eth0")
        self.link = Link(device, device)
        guest.write("variables", f"FILE={shlex.quote(FILE)} SIZE=8M")

    def type(self, commands: str) -> str:
        state = f"{SCRATCH}/variables"
        script = f"source {state}\n{commands}\ndeclare -p {VARIABLES} >{state} 2>/dev/null || true"
        return self.guest.run("bash -euo pipefail -c", script)

    def follow(self, *names: str) -> None:
        self.type(blocks("setup", *names))

    def connect_nvme(self) -> Disk:
        self.follow("nvme-initiator")
        return self._checked(await_fabric_namespace(self.link, nqn=self.type("echo $NQN")))

    def connect_iser(self) -> Disk:
        self.follow("iser-initiator")
        path = await_disk(self.guest, "/sys/class/iscsi_session/*/device/target*/*/block/*")
        return self._checked(Disk(self.link, "iser", path))

    def _checked(self, disk: Disk) -> Disk:
        self.guest.run(f"udevadm wait {disk}")
        disk.expect_format()
        return disk


@pytest.fixture
def reader(guest: Guest) -> Reader:
    guest.load("dummy", "numdummies=0")
    guest.batch("ip", "link add eth0 up type dummy", f"address add {TARGET_ADDRESS}/24 dev eth0")
    guest.defer(guest.attempt, "modprobe --remove --wait 60000 scsi_debug")
    for subsystem in "target", "nvmet":
        guest.defer(guest.call, files.empty, f"/sys/kernel/config/{subsystem}")
    return Reader(guest)


@pytest.fixture
def nvme(reader: Reader) -> Disk:
    reader.follow("link", "medium", "loop", "nvme-target")
    reader.guest.defer(reader.follow, "nvme-disconnect")
    return reader.connect_nvme()


def expect_protected(disk: Disk) -> bytes:
    data = disk.expect_protected_io()
    with disk.caught_by("initiator"):
        disk.read(IO_OFFSET, 4096)

    # Used blocks can be zeroed with the first try, and without an error in the log.
    log, offset = disk.guest.log.watch(), IO_OFFSET + IO_LENGTH
    disk.write(offset, data)
    disk.guest.run(f"blkdiscard --force --zeroout --offset {offset} --length 64K {disk}")
    disk.expect_data(offset, bytes(65536))
    assert not log.lines("WRITE_SAME|error")
    return data


def await_two_paths(disk: Disk) -> None:
    eventually(lambda: len(disk.guest.find(f"{disk.sysfs}/multipath/*")) == 2)


def test_file_is_protected_by_nvme_and_then_by_iser(guest, reader, nvme):
    guest.fails(
        "could not add new controller",
        f"nvme connect --transport rdma --traddr {TARGET_ADDRESS} --nqn {reader.type('echo $NQN')}"
        " --hostnqn nqn.2026-01.invalid.rsig:stranger"
        " --hostid 00000000-0000-4000-8000-000000000009",
    )
    data = expect_protected(nvme)
    guest.run(f"mkfs.ext4 -q -F -E lazy_itable_init=0,lazy_journal_init=0 {nvme}")
    with guest.mounted(nvme.path):
        guest.write("/mnt/kept", data)
    expect_file_tuples(Storage(guest, FILE), 1, 512, IO_LENGTH)

    # As after a reboot, the medium is served again unchanged.
    reader.follow("nvme-disconnect")
    reader.type(f"echo 0 >{NVMET}/subsystems/$NQN/namespaces/1/enable")
    reader.type("rm $LOOP/lun/lun_0/disk; rmdir $STORE")
    before = reader.type('cksum "$FILE"*; echo $UUID')
    reader.follow("medium")
    assert reader.type('cksum "$FILE"*; echo $UUID') == before

    # As rdma-core does.
    guest.unload("ib_iser")
    guest.load("ib_iser")
    assert guest.read("/sys/module/ib_iser/parameters/pi_enable") == "Y"
    start_iscsid(guest)
    reader.follow("iser-target")
    assert reader.type("cat $TPG/attrib/generate_node_acls") == "0"
    iser = reader.connect_iser()
    with guest.mounted(iser.path, "-oro"):
        expect_same(guest.read_bytes("/mnt/kept"), data)
    expect_protected(iser)
    expect_file_tuples(Storage(guest, FILE), 1, 512, IO_LENGTH)
    reader.follow("iser-disconnect")


def test_path_without_pi_breaks_the_disk_until_a_rescan(guest, reader, nvme):
    """What the manual warns of, and its cure."""
    (first,), port, nqn = guest.find(CONTROLLERS), f"{NVMET}/ports/3", reader.type("echo $NQN")
    # A block that was never written would not be checked anyway.
    data = nvme.write_random(0, 4096)
    guest.run("modprobe -a nvmet_tcp nvme_tcp")
    guest.make_folders(port)
    address = {"trtype": "tcp", "adrfam": "ipv4", "traddr": TARGET_ADDRESS, "trsvcid": "4421"}
    for name, value in address.items():
        guest.write(f"{port}/addr_{name}", value)
    guest.symlink(f"{NVMET}/subsystems/{nqn}", f"{port}/subsystems/{nqn}")
    guest.run(f"nvme connect -t tcp -a {TARGET_ADDRESS} -s 4421 --nqn {nqn} --keep-alive-tmo 60")
    await_two_paths(nvme)
    assert nvme.attribute("integrity/format") == "none"

    (second,) = set(guest.find(CONTROLLERS)) - {first}
    guest.write(f"{second}/delete_controller", 1)
    guest.remove(f"{port}/subsystems/{nqn}")
    # nvmet refuses the command's length, before it has asked rsig for anything.
    with nvme.link.rising(sig_blocks_checked=0), nvme.failing_with(None, "sct 0x0 / sc 0xf"):
        nvme.read(0, 4096)

    guest.run(f"nvme ns-rescan /dev/{os.path.basename(first)}")
    # The scan runs in the background, and mends the path before the disk that leads to it.
    eventually(lambda: nvme.attribute("integrity/format") != "none")
    nvme.expect_format()
    with nvme.link.rising(sig_blocks_checked=16):
        nvme.expect_data(0, data)


def test_second_path_takes_over(guest, reader, nvme):
    (first,), address = guest.find(CONTROLLERS), "198.51.100.1"
    data = nvme.write_random(0, 4096)
    guest.batch("ip", "link add eth1 up type dummy", f"address add {address}/24 dev eth1")
    second = Device(guest, "rsig1", "eth1")
    second.add()
    reader.type(f"TARGET2={address}")
    reader.follow("nvme-second-port")
    reader.type("nvme connect --transport rdma --traddr $TARGET2 --nqn $NQN --keep-alive-tmo 60")
    await_two_paths(nvme)
    guest.write(f"{first}/delete_controller", 1)

    nvme.expect_format()
    with rising(second, sig_blocks_checked=16):
        nvme.expect_data(0, data)


def test_iser_serves_a_disk_with_pi(guest, reader):
    guest.load("sd_mod")
    guest.load("scsi_debug", "dev_size_mb=8", "dif=1", "dix=1", "guard=0", "delay=0")
    medium = await_disk(
        guest, "/sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*"
    )
    reader.type(f"MEDIUM={medium} UUID=$(</proc/sys/kernel/random/uuid)")
    start_iscsid(guest)
    reader.follow("link", "disk-medium", "iser-target")
    expect_protected(reader.connect_iser())
    reader.follow("iser-disconnect")
