# SPDX-License-Identifier: GPL-2.0
"""What the kernel did, from tracepoints and kprobes."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping

from ..agent import files
from ..harness.guest import Guest

TRACING = "/sys/kernel/tracing"
_LINE = re.compile(r" [0-9.]+: (\w+): (.*)")
_FIELD = re.compile(r"(\w+)=([^ ,()]+)")

# Its fields, and all of it as "text".
type Event = dict[str, str]


class Trace:
    """It runs until the case ends."""

    def __init__(self, guest: Guest, *events: str, kprobes: Mapping[str, str] = {}) -> None:
        """An event is a folder below events/. Each kprobe has a name and a definition."""
        self._guest = guest
        for name, definition in kprobes.items():
            self._control_kprobes(f"p:probes/{name} {definition}")
        if kprobes:
            guest.defer(self._control_kprobes, "-:probes/")
            events = (*events, "probes")

        self._pipe = guest.call(os.open, f"{TRACING}/trace_pipe", os.O_RDONLY | os.O_NONBLOCK)
        guest.defer(guest.call, os.close, self._pipe)
        for event in events:
            guest.set(f"{TRACING}/events/{event}/enable", 1)
        self.take()

    def _control_kprobes(self, line: str) -> None:
        # Truncating the file would remove every probe.
        self._guest.call(files.write, f"{TRACING}/kprobe_events", line.encode(), os.O_APPEND)

    def take(self) -> dict[str, list[Event]]:
        """Returns the events since the last call, by name."""
        text = b"".join(self._guest.call(files.drain, self._pipe)).decode()
        events = defaultdict(list)
        for name, fields in _LINE.findall(text):
            events[name].append(dict(_FIELD.findall(fields), text=fields))
        return events
