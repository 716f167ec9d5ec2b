# SPDX-License-Identifier: GPL-2.0
"""Programs on the host, the checkout's make among them."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from .commands import Result, Runner, Word, words

CHECKOUT = Path(__file__).resolve().parents[3]

# These are for this run of pytest, and not for what it starts.
_OUR_OWN = ("JOBS", "OUT", "PYTHONHOME", "PYTHONPATH", "SCRIPT", "TEST", "TIMEOUT")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _OUR_OWN}


def in_cache(name: str) -> Path:
    """A path that is the same in each run, so that what is built from it is kept."""
    return Path(os.environ["RSIG_CHECKOUT_CACHE"], "testing", name)


def copy_modules(source: Path, name: str) -> Path:
    """Copies a folder out of the checkout, for MODULES=."""
    shutil.rmtree(in_cache(name), ignore_errors=True)
    shutil.copytree(source, in_cache(name))
    return in_cache(name)


def _children(pid: int) -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


def _end_with_descendants(pid: int) -> None:
    # A process group of their own would be simpler, but Ctrl-C would not reach it.
    for child in _children(pid):
        _end_with_descendants(child)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class Host(Runner):
    """Runs programs in a case's folder, which is also their $OUT."""

    def __init__(self, folder: Path, seconds: int) -> None:
        self.folder, self._seconds = folder, seconds
        self.environment = environment() | {"OUT": str(folder), "RSIG_SRC": str(CHECKOUT)}

    def attempt(self, command: str, *arguments: Word, stdin: str = "") -> Result:
        """The programs "make" and "tools/..." are the checkout's."""
        program, *rest = words(command, *arguments)
        if program == "make":
            rest = ["--no-print-directory", "-C", str(CHECKOUT), *rest]
        elif program.startswith("tools/"):
            program = str(CHECKOUT / program)

        pipe = subprocess.PIPE
        with subprocess.Popen(
            [program, *rest],
            cwd=self.folder,
            env=self.environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            errors="replace",
        ) as process:
            try:
                output, errors = process.communicate(stdin, self._seconds)
            except subprocess.TimeoutExpired:
                _end_with_descendants(process.pid)
                raise
        return Result(process.returncode, output, errors)
