# SPDX-License-Identifier: GPL-2.0
"""NVMe-oF and iSER on the mlx5 engine."""

import pytest

from ..lib import ulp_cases
from ..lib.fixtures import each_transport


@pytest.fixture
def engine() -> str:
    return "mlx5"


@each_transport
def test_io_is_protected(disk, subcases):
    assert [device.engine for device in disk.link.devices] == ["mlx5", "mlx5"]
    ulp_cases.run_all(disk, subcases)
