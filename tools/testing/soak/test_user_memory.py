# SPDX-License-Identifier: GPL-2.0
"""A program's MR of more than 4 GiB."""

import pytest

from ..lib.unprivileged import run_group, user_link


# It touches little of that, but the kernel maps no more pages at once than it has.
@pytest.mark.machine(MEM="5G")
def test_huge_mr(guest, subcases):
    run_group(user_link(guest), subcases, "huge", SECONDS_PER_CASE=1200)
