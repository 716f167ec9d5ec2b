# SPDX-License-Identifier: GPL-2.0
"""Reads a guest's fate from its kernel log."""

import re

_PREFIX = r"\[ *[0-9.]+\](?:\[ *[CT][0-9]+\])? "

# Most of these also panic the guest. Some, such as "BUG: scheduling while
# atomic" and slab corruption, do not.
_TROUBLE = re.compile(
    _PREFIX + r"(?:-+\[ cut here \]|WARNING:|BUG[: ]|kernel BUG|Oops|Kernel panic|UBSAN:"
    r"|watchdog: .*(?:lockup|LOCKUP)|rcu: INFO: |INFO: task .* blocked|rust_kernel: panicked)"
)
_EXIT = re.compile(_PREFIX + r"workbench: exit status ([0-9]+)")

_EXCERPT_LINES = 60


class KernelLog:
    def __init__(self, tolerate: str = "") -> None:
        """Warnings in the function `tolerate` are no trouble."""
        # Whatever follows "cut here" has a heading of its own, which names the function.
        self._tolerated = tolerate and re.compile(
            _PREFIX + rf"(?:-+\[ cut here \]|WARNING:.* {tolerate}\+0x)"
        )
        self.exit_status: int | None = None
        self._lines: list[str] = []
        self._first_trouble: int | None = None

    @property
    def troubled(self) -> bool:
        return self._first_trouble is not None

    def add(self, line: str) -> None:
        tolerated = self._tolerated and self._tolerated.search(line)
        if not self.troubled and _TROUBLE.search(line) and not tolerated:
            self._first_trouble = len(self._lines)
        if match := _EXIT.search(line):
            self.exit_status = int(match[1])
        self._lines.append(line)

    def excerpt(self) -> list[str]:
        """Return the first report of trouble, or else the end of the log."""
        if self._first_trouble is None:
            return self._lines[-10:]
        start = max(self._first_trouble - 3, 0)
        return self._lines[start : start + _EXCERPT_LINES]
