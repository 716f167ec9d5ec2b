# SPDX-License-Identifier: GPL-2.0
"""An iSER target that drops its connection, and the gap in which ib_iser aborts commands."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..harness.guest import Guest
from ..harness.waiting import eventually
from .device import Device, choose
from .disk import ISER_PORTAL_GROUP, connect
from .link import Link
from .trace import Trace

_SUSPEND = "iscsi_suspend_queue flags=conn->flags:u64 state=(iser_conn)(conn->dd_data)->state:u32"
_UP, _TERMINATING, _SUSPEND_TX = 2, 3, 1


@contextmanager
def reconnecting(device: Device) -> Iterator[None]:
    """After the body, waits until a connection of the device has been replaced."""
    before = device.connections()
    yield
    eventually(lambda: (now := device.connections()) != before and len(now) == len(before))


def drop_iser_session(target: Guest) -> None:
    """iscsid then logs in again."""
    for enable in 0, 1:
        target.write(f"{ISER_PORTAL_GROUP}/enable", enable)


def drop_leaves_a_gap(link: Link, quirks: str) -> bool:
    """Whether the queue is still open once ib_iser refuses commands. Few drops have one then."""
    guest = link.target.guest
    choose(guest, "quirks", quirks)
    disk = connect(link, "iser")
    data = disk.expect_protected_io(0)
    trace = Trace(guest, kprobes={"suspend": _SUSPEND})
    with link.rising(quirk_held_disconnects=int(quirks == "on")):
        with reconnecting(link.initiator):
            drop_iser_session(guest)
        disk.expect_data(0, data)
        calls = trace.take()["suspend"]
        disk.expect_corruption_caught()
        # A logout also ends with the target's request, which needs no quirk.
        disk.disconnect()
    # A probe that read something else would find no gap.
    assert any(int(call["state"]) in (_UP, _TERMINATING) for call in calls)
    return any(
        int(call["state"]) == _TERMINATING and not int(call["flags"]) & _SUSPEND_TX
        for call in calls
    )
