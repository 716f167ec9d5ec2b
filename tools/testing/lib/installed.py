# SPDX-License-Identifier: GPL-2.0
"""Programs that are built against the library's package, and that an ordinary user runs."""

import os
import shutil

import pytest

from ..agent import processes
from ..harness.commands import Result, Word, words
from ..harness.guest import SCRATCH, Guest
from ..harness.host import CHECKOUT, Host
from ..harness.waiting import eventually
from .device import Device

# With the kernel's default limit.
AS_NOBODY = "prlimit --memlock=8388608 setpriv --reuid=65534 --regid=65534 --clear-groups"
LIBRARY = "librsigdv.so.1"


def build(request: pytest.FixtureRequest, source: str, *names: str) -> dict[str, bytes]:
    """Copies a folder out of the checkout, runs its Makefile, and returns these programs.

    The package's library comes with them, except within a guest, which has only its own.
    """
    options = request.config.option
    folder = options.results / f"built-{os.path.basename(source)}-{os.getpid()}"
    shutil.copytree(CHECKOUT / source, folder, ignore=shutil.ignore_patterns("*.o", *names))
    host = Host(folder, options.seconds)
    if options.this_guest:
        host.run("env make")
    else:
        host.run("tools/testing/programs/build.sh", folder)
        names += (LIBRARY,)
    programs = {name: (folder / name).read_bytes() for name in names}
    shutil.rmtree(folder)
    return programs


def install(guest: Guest, programs: dict[str, bytes]) -> None:
    """Puts them in the case's folder, where anyone may then write."""
    guest.call(os.chmod, SCRATCH, 0o777)
    guest.defer(guest.call, os.chmod, SCRATCH, 0o755)
    for name, content in programs.items():
        guest.write(name, content)
        guest.call(os.chmod, name, 0o755)
    if LIBRARY in programs:
        guest.run("mount --bind", LIBRARY, f"/usr/local/lib/{LIBRARY}")
        guest.defer(guest.run, "umount --lazy", f"/usr/local/lib/{LIBRARY}")


def attempt(device: Device, command: str, *arguments: Word) -> Result:
    """Runs it as nobody, in the device's network namespace."""
    return device.guest.attempt(device.in_netns(f"{AS_NOBODY} {command}"), *arguments)


class Background:
    """A program of nobody's, in the device's network namespace."""

    def __init__(self, device: Device, command: str, *arguments: Word) -> None:
        self.guest = device.guest
        line = words(device.in_netns(f"{AS_NOBODY} {command}"), *arguments)
        self.pid = self.guest.start("sh -c", 'exec "$@" >&2', "sh", *line)

    @property
    def text(self) -> str:
        return self.guest.call(processes.errors_so_far, self.pid)

    def await_text(self, text: str, times: int = 1) -> None:
        def has_come_or_cannot() -> bool:
            is_zombie = ") Z " in self.guest.read(f"/proc/{self.pid}/stat")
            return is_zombie or self.text.count(text) >= times

        eventually(has_come_or_cannot, lambda: f"no {text!r} in {self.text!r}")
        assert self.text.count(text) >= times

    def signal(self, number: int) -> None:
        self.guest.call(os.kill, self.pid, int(number))

    def wait(self) -> Result:
        return Result(*self.guest.call(processes.wait, self.pid))


def await_listener(guest: Guest, port: int) -> None:
    eventually(lambda: f":{port} " in guest.run("rdma resource show cm_id state LISTEN"))
