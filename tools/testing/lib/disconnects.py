# SPDX-License-Identifier: GPL-2.0
"""An iSER target that drops its connection, and the gap in which ib_iser aborts commands."""

from ..harness.waiting import eventually
from .device import choose
from .disk import ISER_PORTAL_GROUP, connect
from .link import Link
from .trace import Trace

_SUSPEND = "iscsi_suspend_queue flags=conn->flags:u64 state=(iser_conn)(conn->dd_data)->state:u32"
_TERMINATING, _SUSPEND_TX = 3, 1


def drop_leaves_a_gap(link: Link, quirks: str) -> bool:
    """Whether the queue is still open once ib_iser refuses commands. Few drops have one then."""
    guest, initiator = link.target.guest, link.initiator
    choose(guest, "quirks", quirks)
    disk = connect(link, "iser")
    data, before = disk.expect_protected_io(0), initiator.connections()
    trace = Trace(guest, kprobes={"suspend": _SUSPEND})
    with link.rising(quirk_held_disconnects=int(quirks == "on")):
        for enable in 0, 1:
            guest.write(f"{ISER_PORTAL_GROUP}/enable", enable)
        eventually(lambda: (now := initiator.connections()) != before and len(now) == len(before))
        disk.expect_data(0, data)
        calls = trace.take()["suspend"]
        disk.expect_corruption_caught()
        # A logout also ends with the target's request, which needs no quirk.
        disk.disconnect()
    assert calls
    return any(
        int(call["state"]) == _TERMINATING and not int(call["flags"]) & _SUSPEND_TX
        for call in calls
    )
