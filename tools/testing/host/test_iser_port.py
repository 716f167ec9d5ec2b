# SPDX-License-Identifier: GPL-2.0
"""ib_iser, ported to the signature verbs by samples/iser, does protected I/O."""

import re

import pytest

from ..harness.host import CHECKOUT
from ..lib import ulp_cases

pytestmark = pytest.mark.machine(MODULES=CHECKOUT / "samples/iser")


def test_module_calls_only_the_new_verbs(guest):
    module = guest.run("modinfo --filename ib_iser")
    imports = guest.run("nm --undefined-only --just-symbols", module).split()
    assert {name for name in imports if re.match("ib_.*(_mr|handover)", name)} == {
        "ib_check_mr_status",
        "ib_create_mr",
        "ib_destroy_mr",
        "ib_map_mr_sg",
        "ib_prep_sig_handover",
    }


@pytest.mark.parametrize("transport", ["iser"])
def test_io_is_protected(guest, disk, subcases):
    assert guest.exists("/sys/module/rdma_rsig/holders/ib_iser")
    ulp_cases.run_all(disk, subcases, ulp_cases.PROTECTION)
