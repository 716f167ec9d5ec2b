# SPDX-License-Identifier: GPL-2.0
"""Brings in the runner and the fixtures that all tests share."""

import pytest

pytest.register_assert_rewrite("testing.harness", "testing.lib")
pytest_plugins = (
    "testing.harness.selection",
    "testing.harness.subcases",
    "testing.harness.report",
    "testing.harness.fixtures",
    "testing.lib.fixtures",
)
