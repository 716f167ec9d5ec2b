# SPDX-License-Identifier: GPL-2.0
"""What a group hands to report.py."""

from typing import NamedTuple


class Result(NamedTuple):
    group: str
    case: str
    unit: str
    peer: str
    ours: list[float]
    theirs: list[float]
    target: float | None
    is_cost: bool = False
