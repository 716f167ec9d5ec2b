# SPDX-License-Identifier: GPL-2.0
"""NVMe-oF with a target that takes its commands from SRQs."""

import re

import pytest

from ..harness.guest import Guest
from ..harness.waiting import eventually
from ..lib import ulp_cases
from ..lib.device import DYNAMIC_DEBUG
from ..lib.disk import connect
from ..lib.fixtures import each_engine


@pytest.fixture(autouse=True)
def _use_srqs(guest: Guest) -> None:
    guest.unload("nvmet_rdma")
    # The fewest receives that nvmet allows, so that the cases have to reuse them.
    guest.load("nvmet_rdma", "use_srq=1", "srq_size=256")
    guest.defer(guest.unload, "nvmet_rdma")


def target_srqs(guest: Guest) -> list[str]:
    return re.findall(".*nvmet_rdma.*", guest.run("rdma resource show srq"))


def qp_numbers(lines: list[str]) -> set[int]:
    """rdma(8) prints them as in 3,7-9."""
    numbers: set[int] = set()
    for part in ",".join(re.findall(r"lqpn (\S+)", " ".join(lines))).split(","):
        first, _, last = part.partition("-")
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers


@each_engine
def test_io_is_protected(guest, link, subcases, engine):
    disk = connect(link, "nvme")
    connections, srqs = link.target.connections(), target_srqs(guest)
    assert len(srqs) == int(guest.run("nproc --all"))
    assert len(connections) >= 2
    # The core lists with each SRQ the QPs that were created on it.
    assert qp_numbers(connections) <= qp_numbers(srqs)

    volume = ulp_cases.VOLUME if engine == "soft" else ()
    ulp_cases.run_all(disk, subcases, ulp_cases.PROTECTION + volume)
    assert link.target.connections() == connections

    guest.write(DYNAMIC_DEBUG, 'module nvmet_rdma format "last WQE" +p')
    log = guest.log.watch()
    disk.disconnect()
    # The target frees its queues in the background, and then its SRQs.
    eventually(lambda: not target_srqs(guest))
    guest.write(DYNAMIC_DEBUG, "module nvmet_rdma -p")
    assert len(log.lines("received last WQE reached event")) == len(connections)
    guest.unload("rdma_rsig")
