# SPDX-License-Identifier: GPL-2.0
"""One running guest: relays its output and notices how it ends."""

import subprocess
import sys
import time
from pathlib import Path

from . import disks
from .kernel_log import KernelLog
from .machine import Machine

# How long a kernel gets to finish a report that it has begun.
REPORT_SECONDS = 3


class GuestError(Exception):
    """The run has failed; the message says why."""


class Follower:
    """Reads a file that QEMU is writing."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w+b", buffering=0)
        self._unfinished = b""

    def read(self) -> bytes:
        return self._file.readall()

    def lines(self, *, final: bool) -> list[bytes]:
        *lines, self._unfinished = (self._unfinished + self.read()).split(b"\n")
        if final and self._unfinished:
            lines.append(self._unfinished)
            self._unfinished = b""
        return lines


class Guest:
    def __init__(self, machine: Machine) -> None:
        machine.folder.mkdir(exist_ok=True)
        disks.format_all(machine.folder)
        self._label = f"node{machine.node}: " if machine.node else ""
        self._output = Follower(machine.output_log)
        self._console = Follower(machine.kernel_log)
        self._log = KernelLog(machine.tolerate)
        self._report_deadline: float | None = None
        self._qemu = subprocess.Popen(
            machine.command(),
            stdin=None if machine.interactive else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def poll(self) -> bool:
        """Return whether the script has succeeded; raise once the guest has failed."""
        stopped = self._qemu.poll() is not None
        self._relay(final=stopped)
        status = self._log.exit_status

        if self._log.troubled:
            self._report_deadline = self._report_deadline or time.monotonic() + REPORT_SECONDS
            if stopped or time.monotonic() > self._report_deadline:
                raise self.error("the kernel reported a problem")
            return False
        if stopped:
            complaint = self._qemu.communicate()[1].decode(errors="replace")
            raise self.error(f"the guest stopped unexpectedly\n{complaint}".strip())
        if status:
            raise GuestError(f"{self._label}the script failed with status {status}")
        return status == 0

    def error(self, reason: str) -> GuestError:
        excerpt = [f"  {line}" for line in self._log.excerpt()]
        return GuestError("\n".join([self._label + reason, *excerpt]))

    def stop(self) -> None:
        self._qemu.terminate()
        try:
            self._qemu.wait(timeout=5)
        except subprocess.TimeoutExpired:
            self._qemu.kill()
            self._qemu.wait()
        self._relay(final=True)

    def _relay(self, *, final: bool) -> None:
        for line in self._console.lines(final=final):
            self._log.add(line.decode(errors="replace").rstrip())
        if self._label:
            for line in self._output.lines(final=final):
                sys.stdout.buffer.write(self._label.encode() + line + b"\n")
        else:
            sys.stdout.buffer.write(self._output.read())
        sys.stdout.buffer.flush()
