# SPDX-License-Identifier: GPL-2.0
"""Each limit that rsig advertises is true, and a QP from a range is the best there is."""

from ..harness.waiting import eventually
from ..lib.fixtures import each_engine
from ..lib.link import loopback


@each_engine
def test_limits_hold(device, conformance):
    run = conformance.passes(device, "range,rsig_range,rsig_sizes,rsig_memory,rsig_counts,rsig_gsi")
    # Signatures were on, and caught just the blocks that the cases damage.
    assert run.meter["sig_blocks_generated"] >= 65536
    run.meter.expect(sig_guard_errors=22, sig_apptag_errors=0, sig_reftag_errors=0, sig_misuses=0)


def test_last_gid_works(guest, device, conformance):
    """The port has 64 GIDs, of which the link's own addresses have taken some."""
    gids = f"{device.sysfs}/ports/1/gids"
    guest.batch("ip", *(f"address add 192.0.2.{n}/24 dev {device.netdev}" for n in range(2, 81)))
    eventually(lambda: "0000:ffff:" in guest.read(f"{gids}/63"))
    assert not guest.exists(f"{gids}/64")
    conformance.passes(device, "status", "gid_index=63")


def test_rxe_is_probed(guest, conformance):
    conformance.passes_unpinned(loopback(guest, "rxe").target, "range,rxe_probing")
