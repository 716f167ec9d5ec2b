# SPDX-License-Identifier: GPL-2.0
"""One guest or two, started through tools/vm.sh, that serve one case after another."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vm import disks
from vm.kernel_log import KernelLog as TroubleFinder
from vm.machine import AGENT_SOCKET

from .channel import Channel, GuestLostError
from .guest import Guest
from .host import CHECKOUT, environment
from .tidying import inventory, tidy

# A machine takes new cases for this long. Its time limit is this and that of a case.
_SERVICE_SECONDS = 3600
# How long vm.sh may take to end by itself, and say why, once its guest is in trouble.
_VERDICT_SECONDS = 30


class Machine:
    def __init__(self, seconds: int, tolerate: str = "") -> None:
        """A case may take so many seconds."""
        self.guests: list[Guest] = []
        self._seconds, self._tolerate = seconds, tolerate
        self._undo, self._running = ExitStack(), ExitStack()
        self._channels: list[Channel] = []
        self._log_starts: list[int] = []
        self._pristine: list[set[str]] = []
        self._started = time.monotonic()

    def _add_guest(self, channel: Channel, folder: Path) -> None:
        self.guests.append(Guest(channel, folder, self._undo, self._seconds))
        self._pristine.append(inventory(self.guests[-1]))

    def _channel(self, connection: socket.socket) -> Channel:
        channel = Channel(connection)
        self._channels.append(channel)
        self._running.callback(channel.close)
        return channel

    @property
    def is_worn(self) -> bool:
        is_old = time.monotonic() > self._started + _SERVICE_SECONDS
        return is_old or any(guest.is_spent for guest in self.guests)

    def begin(self, name: str) -> None:
        self._log_starts = [len(guest.log.messages) for guest in self.guests]
        for guest in self.guests:
            guest.allow(self._seconds)
            guest.write("/dev/kmsg", f"rsig selftest: {name}")
            disks.format_all(guest.folder)

    def tidy(self) -> None:
        """Undoes all that has been done, and fails if a kernel has complained."""
        self._undo.close()
        for guest, pristine in zip(self.guests, self._pristine, strict=True):
            tidy(guest, pristine)
            guest.log.fetch()
        for log in self.case_logs():
            finder = TroubleFinder(self._tolerate)
            for line in log:
                finder.add(line)
            assert not finder.troubled, "\n".join(["the kernel complained:", *finder.excerpt()])

    def case_logs(self) -> list[list[str]]:
        """Returns what has been fetched of each guest's log since the case began."""
        starts = zip(self.guests, self._log_starts, strict=True)
        return [[*map(str, guest.log.messages[start:])] for guest, start in starts]

    def diagnose(self) -> str:
        """Returns what helps to understand a failure."""
        lines: list[str] = []
        for guest in self.guests:
            guest.allow(_VERDICT_SECONDS)
            with suppress(GuestLostError, OSError):
                lines += map(str, guest.log.fetch()[-25:])
                counters = guest.attempt("rdma statistic show").output.split()
                pairs = zip(counters[::2], counters[1::2], strict=False)
                lines.append(" ".join(f"{name} {value}" for name, value in pairs if value != "0"))
        return "\n".join(lines)

    def stop(self) -> None:
        self._running.close()


@contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    folder.mkdir(exist_ok=True)
    fd = os.open(folder, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            # The folder's own path may be too long for a socket's.
            listener.bind(f"/proc/self/fd/{fd}/{AGENT_SOCKET}")
            listener.listen()
            listener.settimeout(0.2)
            yield listener
    finally:
        (folder / AGENT_SOCKET).unlink(missing_ok=True)
        os.close(fd)


class VirtualMachine(Machine):
    def __init__(
        self, results: Path, seconds: int, nodes: int, settings: Mapping[str, str]
    ) -> None:
        """The settings replace the user's, except that both APPENDs count."""
        variables = environment()
        append = f"log_buf_len=8M {settings.get('APPEND', '')} {variables.get('APPEND', '')}"
        self.folder = Path(tempfile.mkdtemp(prefix="guest-", dir=results))
        variables |= settings
        variables |= {
            "APPEND": append,
            "OUT": str(self.folder),
            "SCRIPT": str(CHECKOUT / "tools/testing/agent/start.sh"),
            "TIMEOUT": str(min(_SERVICE_SECONDS + seconds, 9999999)),
        }
        super().__init__(seconds, variables.get("TOLERATE", ""))
        folders = [self.folder] if nodes == 1 else [self.folder / f"node{n}" for n in (1, 2)]
        try:
            self._boot(folders, variables)
        except BaseException as error:
            if isinstance(error, GuestLostError):
                error.add_note(self._verdict())
            self.stop()
            raise

    def _boot(self, folders: list[Path], variables: dict[str, str]) -> None:
        with ExitStack() as stack:
            listeners = [stack.enter_context(_listening(folder)) for folder in folders]
            self._process = subprocess.Popen(
                [CHECKOUT / "tools/vm.sh", str(len(folders))],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((self.folder / "vm.log").open("w")),
                stderr=subprocess.STDOUT,
            )
            self._running.callback(self._process.wait)
            self._running.callback(self._process.terminate)
            channels = [self._channel(self._accept(listener)) for listener in listeners]
        for channel, folder in zip(channels, folders, strict=True):
            self._add_guest(channel, folder)

    def _accept(self, listener: socket.socket) -> socket.socket:
        while self._process.poll() is None:
            with suppress(TimeoutError):
                return listener.accept()[0]
        raise GuestLostError("the guest did not start")

    def _verdict(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_VERDICT_SECONDS)
        return "\n".join((self.folder / "vm.log").read_text(errors="replace").splitlines()[-70:])

    def diagnose(self) -> str:
        report = super().diagnose()
        if any(channel.is_lost for channel in self._channels):
            report += "\n" + self._verdict()
        return f"{report}\nthe guest's files are in {self.folder}"


class ThisMachine(Machine):
    """The guest that pytest itself runs in, under kselftest."""

    def __init__(self, seconds: int) -> None:
        super().__init__(seconds)
        ours, theirs = socket.socketpair()
        with theirs:
            agent = subprocess.Popen(
                [sys.executable, "-S", "-m", "testing.agent", str(theirs.fileno())],
                cwd=CHECKOUT / "tools",
                pass_fds=[theirs.fileno()],
            )
        self._running.callback(agent.wait)
        self._add_guest(self._channel(ours), Path(os.environ["OUT"]))
