# SPDX-License-Identifier: GPL-2.0
"""Protected I/O from stock ib_iser to stock ib_isert."""

import pytest

from ..lib import ulp_cases
from ..lib.fixtures import each_wiring


@pytest.fixture
def transport() -> str:
    return "iser"


@each_wiring
def test_io_is_protected(disk, subcases):
    ulp_cases.run_all(disk, subcases)


def test_module_can_be_reloaded(guest):
    guest.unload("rdma_rsig")
    ulp_cases.expect_data_to_outlast_the_module(guest, "iser")
