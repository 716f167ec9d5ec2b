# SPDX-License-Identifier: GPL-2.0
"""How one command ended, as each layer saw it."""

import errno
from typing import NamedTuple

from .trace import Event

_ASCQ = {"guard": 1, "apptag": 2, "reftag": 3}
_NVME_STATUS = {"guard": 0x282, "apptag": 0x283, "reftag": 0x284}
# ABORTED COMMAND from LIO, ILLEGAL REQUEST from libiscsi.
_SENSE_KEY = {"target": 0xB, "initiator": 0x5}
# Only an initiator's MR allows remote access.
_END = {"0x7": "initiator", "0x1": "target"}
_WITH_INVALIDATE = 1 << 2


def remotely_invalidated_keys(events: dict[str, list[Event]]) -> list[int]:
    responses = events.get("response", [])
    return [int(each["key"], 16) for each in responses if int(each["flags"]) & _WITH_INVALIDATE]


class Finding(NamedTuple):
    """The first bad block that an end's MR saw."""

    end: str
    field: str
    block: int


class Outcome:
    def __init__(
        self, transport: str, disk: str, error: int, events: dict[str, list[Event]]
    ) -> None:
        self.error, self.events, self._transport = error, events, transport
        handovers = self._all("rsig_handover")
        ends = [_END[handover["access"]] for handover in handovers]
        assert sorted(ends) == ["initiator", "target"]
        self.handover = dict(zip(ends, handovers, strict=True))

        if transport == "iser":
            (done,) = self._all("scsi_dispatch_cmd_done")
            self.status = tuple(int(done[name], 16) for name in ("key", "asc", "ascq"))
        else:
            (done,) = (
                event for event in self._all("nvme_complete_rq") if event.get("disk") == disk
            )
            self.status = (int(done["status"], 16),)

    def _all(self, name: str) -> list[Event]:
        return self.events.get(name, [])

    def findings(self) -> list[Finding]:
        """Return what the ends found, in the order in which the data reached them."""
        ends = {handover["key"]: end for end, handover in self.handover.items()}
        stride = int(self.handover["initiator"]["wire_interval"]) + 8
        first: dict[str, Finding] = {}
        for event in self._all("rsig_sig_error"):
            end = ends[event["key"]]
            first.setdefault(end, Finding(end, event["type"], int(event["offset"]) // stride))
        return list(first.values())

    def invalidations(self) -> list[str]:
        """Return how the initiator's signature MR was invalidated."""
        key = int(self.handover["initiator"]["key"], 16)
        # ib_iser invalidates an MR's last key just before it registers the next.
        last_key = key & ~0xFF | (key - 1) & 0xFF
        remote = ["remote"] * remotely_invalidated_keys(self.events).count(key)
        before_reuse = [
            "local"
            for event in self._all("command")
            if int(event["after_local_inv"], 16) and int(event["key"], 16) == last_key
        ]
        at_once = ["local" for event in self._all("local_inv") if event["status"] == "0"]
        return remote + before_reuse + at_once

    def expect_findings(self, *findings: Finding) -> None:
        """The device found just these, and the status names the last, if there is one."""
        assert self.findings() == list(findings)
        status: tuple[int, ...]
        if not findings:
            status = (0, 0, 0) if self._transport == "iser" else (0,)
        elif self._transport == "iser":
            status = (_SENSE_KEY[findings[-1].end], 0x10, _ASCQ[findings[-1].field])
        else:
            status = (_NVME_STATUS[findings[-1].field],)
        assert self.status == status
        assert self.error == (errno.EILSEQ if findings else 0)
