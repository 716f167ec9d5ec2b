# SPDX-License-Identifier: GPL-2.0
"""A few stock verbs programs of each family, across a veth. The soak user-matrix has all."""

import re

import pytest

from ..lib.link import TARGET_ADDRESS, loopback
from ..lib.program_table import PROGRAMS
from ..lib.programs import load_user_verbs, run_each, user_link

# By the providers of server and client.
CHOSEN = {
    ("rsig", "rsig"): (
        "rping",
        "mckey",
        "ibv_srq_pingpong -e",
        "ib_write_bw -c UC",
        "fi_pingpong rdm",
    ),
    ("rsig", "rxe"): (
        "udaddy",
        "ibv_uc_pingpong -e",
        "ib_read_bw -c RC -R",
        "qperf ver_rc_fetch_add -cm1",
    ),
    ("rxe", "rsig"): (
        "ucmatose",
        "ibv_rc_pingpong -e -N",
        "ibv_ud_pingpong -e",
        "ib_atomic_bw -A CMP_AND_SWAP",
    ),
}


def test_ibv_devinfo_describes_the_device(guest):
    load_user_verbs(guest)
    device = loopback(guest).target
    result = guest.attempt("ibv_devinfo --verbose")
    assert (result.status, result.errors) == (0, "")
    fields = dict(re.findall(r"^\s*([^:\n]+):\t+(.*)", result.output, re.M))
    assert fields["hca_id"] == device.name
    assert fields["node_guid"] == guest.read(f"{device.sysfs}/node_guid")
    assert fields["state"] == "PORT_ACTIVE (4)"
    assert fields["active_mtu"] == "4096 (5)"
    assert fields["link_layer"] == "Ethernet"
    assert f"::ffff:{TARGET_ADDRESS}, RoCE v2" in fields.values()


@pytest.mark.parametrize(("server", "client"), CHOSEN)
def test_works(guest, subcases, server, client):
    programs = [PROGRAMS[name] for name in CHOSEN[server, client]]
    run_each(subcases, user_link(guest, server, client), programs)
