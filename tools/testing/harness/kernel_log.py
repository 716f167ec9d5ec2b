# SPDX-License-Identifier: GPL-2.0
"""A guest's kernel log."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

# The kernel's usual rate limit is ten messages in five seconds.
_LIMIT_SECONDS, _HALF_A_BURST = 5.1, 5


class Message(NamedTuple):
    seconds: float
    text: str
    # By the host's clock, and no sooner than it was logged.
    fetched: float

    def __str__(self) -> str:
        return f"[{self.seconds:12.6f}] {self.text}"


class KernelLog:
    def __init__(self, drain: Callable[[], list[bytes]]) -> None:
        """`drain` returns the new records of /dev/kmsg."""
        self._drain = drain
        self.messages: list[Message] = []

    def fetch(self) -> list[Message]:
        for record in self._drain():
            header, text = record.decode().split("\n")[0].split(";", 1)
            seconds = int(header.split(",")[2]) / 1e6
            self.messages.append(Message(seconds, text, time.monotonic()))
        return self.messages

    def watch(self) -> "Watch":
        return Watch(self, len(self.fetch()))

    def outwait_rate_limit(self, pattern: str) -> None:
        """Returns once the kernel will not suppress the next few messages of this kind."""
        times = [each.fetched for each in self.fetch()[-1000:] if re.search(pattern, each.text)]
        if len(times) >= _HALF_A_BURST:
            time.sleep(max(0, times[-_HALF_A_BURST] + _LIMIT_SECONDS - time.monotonic()))


class Watch:
    """What has been logged since it was made."""

    def __init__(self, log: KernelLog, start: int) -> None:
        self._log, self._start = log, start

    def messages(self) -> list[Message]:
        return self._log.fetch()[self._start :]

    def lines(self, pattern: str = "") -> list[str]:
        """Returns those in which the regular expression matches."""
        return [each.text for each in self.messages() if re.search(pattern, each.text)]

    def __repr__(self) -> str:
        return "log"
