# SPDX-License-Identifier: GPL-2.0
"""Protected I/O from stock nvme-rdma to stock nvmet-rdma."""

import random

from ..lib import ulp_cases
from ..lib.fixtures import each_wiring, with_fresh_module


@each_wiring
def test_io_is_protected(disk, subcases):
    ulp_cases.run_all(disk, subcases)


@with_fresh_module
def test_refused_handover_is_explained(guest, disk):
    """nvme-cli rounds three blocks up to 1560 bytes."""
    guest.write("blocks", random.randbytes(1536))
    guest.write("tuples", random.randbytes(24))
    log = guest.log.watch()
    guest.fails(
        "Input/output error",
        f"nvme write {disk} --block-count 2 --force --data blocks --data-size 1536"
        " --metadata tuples --metadata-size 24",
    )
    assert log.lines("^rdma_rsig: work request refused: .*whole number.* 1560 data and 24 protect")
    disk.expect_protected_io()


def test_module_can_be_reloaded(guest):
    guest.unload("rdma_rsig")
    ulp_cases.expect_data_to_outlast_the_module(guest, "nvme")
