# SPDX-License-Identifier: GPL-2.0
"""Each kind of teardown under protected I/O, once."""

import pytest

from ..lib.fixtures import each_wiring, with_fresh_module
from ..lib.objects import destroy_busy_qps, objects, use_peers
from ..lib.teardown import Session
from ..lib.trace import Trace

REMOVALS = ("delete_link", "delete_netdev", "unload_module")
RDMA_CM_EVENT_DEVICE_REMOVAL = "11"

# Races need CPUs that really run at once.
pytestmark = pytest.mark.machine(PARALLEL=1)


# On a loopback, a removal takes both ends' device away at once.
@pytest.mark.parametrize(
    ("transport", "engine", "wiring", "kinds"),
    [
        ("nvme", "soft", "veth", ("reset_controller", "remove_target", *REMOVALS)),
        ("nvme", "soft", "loopback", ("reset_controller", "remove_target", *REMOVALS)),
        ("iser", "mlx5", "loopback", REMOVALS),
    ],
    ids=["nvme-veth", "nvme-loopback", "iser-loopback"],
)
def test_io_survives(guest, subcases, transport, engine, wiring, kinds):
    session = Session(guest, transport, engine, wiring)
    for kind in kinds:
        subcases.run(kind, session.survive, kind)
    session.finish()


@with_fresh_module
@each_wiring
def test_isert_has_no_connection_left_to_race_with(guest, subcases, wiring):
    """It would free one early that is closing just then. Only its listener has no QP."""
    session = Session(guest, "iser", "soft", wiring)
    trace = Trace(guest, kprobes={"cm": "isert_cma_handler event=+0($arg2):u32 qp=+16($arg1):u64"})

    def remove(kind: str) -> None:
        log = guest.log.watch()
        session.survive(kind)
        events = trace.take()["cm"]
        qps = {each["qp"] for each in events if each["event"] == RDMA_CM_EVENT_DEVICE_REMOVAL}
        assert qps == {"0"}
        assert not log.lines("ib_isert still has")

    for kind in REMOVALS:
        subcases.run(kind, remove, kind)
    session.finish()


def test_busy_qps_are_destroyed(rsig):
    destroy_busy_qps(rsig, 1)


@with_fresh_module
def test_removal_waits_for_a_straggler(rsig):
    """Otherwise the core would warn, and free the CQ while it is in use."""
    device = use_peers(rsig).target
    objects(rsig, "straggle")
    log = rsig.log.watch()
    device.delete()
    assert len(log.lines("straggler frees")) == 1
    assert log.lines("removal waits for ib_isert")
    assert not log.lines("still has a PD")
    device.add()
