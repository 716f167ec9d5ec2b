# SPDX-License-Identifier: GPL-2.0
"""An unprivileged program's bad input is refused, and it can harm neither a module nor another."""

import json
import os
import struct

import pytest

from ..harness.guest import Guest
from ..harness.settings import number
from ..lib.device import Device
from ..lib.disk import connect
from ..lib.fixtures import each_engine
from ..lib.link import Link
from ..lib.unprivileged import run_group, user_link, while_waiting

SEED = number("USER_SEED", 0, least=0)
NO_PHYSICAL_ADDRESS = (1 << 64) - 1


@pytest.fixture
def link(rsig: Guest) -> Link:
    return user_link(rsig)


@pytest.mark.parametrize("group", ["requests", "isolation", "resources"])
def test_group(link, subcases, group):
    run_group(link, subcases, group)


@each_engine
def test_random_requests(link, subcases):
    run_group(link, subcases, "random", SEED=SEED)


def test_stalled_response(guest, link, subcases):
    guest.set("/proc/sys/vm/unprivileged_userfaultfd", 1)
    run_group(link, subcases, "stalled")


def test_memory_cgroup(guest, link, subcases):
    with guest.mounted("none", "--types", "cgroup2") as top:
        cgroup = f"{top}/program"
        guest.write(f"{top}/cgroup.subtree_control", "+memory")
        guest.make_folders(cgroup)
        guest.write("join", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"')
        run_group(link, subcases, "cgroup", "sh join", MEMORY_STAT=f"{cgroup}/memory.stat")
        guest.call(os.rmdir, cgroup)


def address_of_ram(guest: Guest) -> int:
    """Returns a page in the kernel's map of all memory, which is what a DMA key reaches."""
    fd = guest.call(os.open, "/proc/kcore", os.O_RDONLY)
    header = guest.call(os.read, fd, 4096)
    guest.call(os.close, fd)
    (start,), (count,) = struct.unpack_from("Q", header, 32), struct.unpack_from("H", header, 56)
    segments = struct.iter_unpack("16xQQQ16x", header[start : start + 56 * count])
    size, address = max((size, at) for at, ram, size in segments if ram != NO_PHYSICAL_ADDRESS)
    return int(address + size // 2) & ~0xFFF


def key_of_module(device: Device, kind: str, field: str) -> int:
    objects = json.loads(device.guest.run(f"rdma --json resource show {kind} dev {device}"))
    digits = next(each[field] for each in objects if "nvme" in each["comm"] and field in each)
    return int(digits, 16)


def test_module_is_out_of_reach(guest, link, subcases):
    """It connects while programs hold all their SRQs, and then a program tries its keys."""
    guest.unload("nvmet_rdma")
    guest.load("nvmet_rdma", "use_srq=1", "srq_size=256")
    guest.defer(guest.unload, "nvmet_rdma")
    with while_waiting(link, "quota"):
        disk = connect(link, "nvme")
        assert "nvmet_rdma" in guest.run("sh -c", "rdma resource show srq | grep nvmet")
    connections = link.target.connections()

    run_group(
        link,
        subcases,
        "kernel",
        KERNEL_ADDRESS=address_of_ram(guest),
        DMA_KEY=key_of_module(link.target, "pd", "local_dma_lkey"),
        MODULE_KEY=key_of_module(link.target, "mr", "lkey"),
    )
    disk.expect_protected_io()
    assert link.target.connections() == connections
