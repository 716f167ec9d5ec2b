# SPDX-License-Identifier: GPL-2.0
"""A guest as a case sees it: files, programs and modules, and a way to undo each change."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from ..agent import files, modules, processes
from .channel import Channel
from .commands import Result, Runner, Word, words
from .kernel_log import KernelLog

# Where relative paths lead. It is emptied after each case.
SCRATCH = "/tmp/case"
SOURCE = "/rsig/src"


def in_background[T](action: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def act() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    # An executor's thread would keep a failed run from ending.
    threading.Thread(target=act, daemon=True).start()
    return future


@contextmanager
def repeating(action: Callable[[], object]) -> Iterator[Future[None]]:
    """Repeats an action, which must not fail, until the body has ended."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            action()

    future = in_background(repeat)
    try:
        yield future
    finally:
        stop.set()
    future.result()


class Guest(Runner):
    def __init__(self, channel: Channel, folder: Path, undo: ExitStack, seconds: int) -> None:
        self._channel, self._undo = channel, undo
        # The host's name for the guest's $OUT.
        self.folder = folder
        # Set by a case that cannot undo what it has done.
        self.is_spent = False
        self.allow(seconds)

        self.make_folders(SCRATCH)
        self.call(os.chdir, SCRATCH)
        kmsg = self.call(os.open, "/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self.call(os.lseek, kmsg, 0, os.SEEK_END)
        self.log = KernelLog(partial(self.call, files.drain, kmsg))

    def __repr__(self) -> str:
        return "guest"

    def allow(self, seconds: int) -> None:
        self._deadline = time.monotonic() + seconds

    def call[**P, T](self, function: Callable[P, T], *arguments: P.args, **none: P.kwargs) -> T:
        """Calls a function of the agent or of Python's library, with plain values, in the guest."""
        assert not none, "arguments go by position"
        return self._channel.call(function, arguments, self._deadline - time.monotonic())

    def defer[**P](self, action: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Runs it after the case, last first. After a failure the guest is replaced instead."""
        self._undo.callback(action, *args, **kwargs)

    def attempt(self, command: str, *arguments: Word, stdin: str = "") -> Result:
        return Result(*self.call(processes.run, words(command, *arguments), stdin))

    def start(self, command: str, *arguments: Word) -> int:
        """Returns the ID of a process that is stopped after the case, if it still runs."""
        pid = self.call(processes.start, words(command, *arguments))
        self.defer(self.call, processes.stop, pid)
        return pid

    def batch(self, program: str, *commands: str) -> None:
        """Gives several commands to one start of ip."""
        self.run(f"{program} -batch -", stdin="".join(f"{each}\n" for each in commands))

    def read(self, path: str) -> str:
        return self.read_bytes(path).decode().strip()

    def read_bytes(self, path: str) -> bytes:
        return self.call(files.read, path)

    def read_each(self, pattern: str) -> dict[str, str]:
        found = self.call(files.read_each, pattern)
        return {path: content.decode().strip() for path, content in found.items()}

    def write(self, path: str, value: str | int | bytes) -> None:
        """Like echo, except that bytes get no newline."""
        self.call(files.write, path, value if isinstance(value, bytes) else f"{value}\n".encode())

    def set(self, path: str, value: str | int) -> None:
        """Changes a setting for this case."""
        self.defer(self._restore, path, self.read(path))
        self.write(path, value)

    def _restore(self, path: str, value: str) -> None:
        # Its module or its device may have gone.
        with suppress(FileNotFoundError):
            self.call(files.write, path, f"{value}\n".encode(), 0)

    def exists(self, path: str) -> bool:
        return self.call(os.path.lexists, path)

    def find(self, *patterns: str) -> list[str]:
        return self.call(files.find, *patterns)

    def names(self, *patterns: str) -> list[str]:
        return [os.path.basename(path) for path in self.find(*patterns)]

    def make_folders(self, *paths: str) -> None:
        for path in paths:
            self.call(os.makedirs, path, 0o755, True)

    def symlink(self, target: str, path: str) -> None:
        self.call(os.symlink, target, path)

    def remove(self, *paths: str) -> None:
        for path in paths:
            self.call(os.unlink, path)

    def has_module(self, module: str) -> bool:
        return self.exists(f"/sys/module/{module}")

    def load(self, module: str, *parameters: str) -> None:
        """It stays for later cases, unless its unloading is deferred."""
        if not self.has_module(module):
            self.run("modprobe", module, *parameters)

    def unload(self, *names: str) -> None:
        for module in names:
            self.call(modules.unload, module)

    @contextmanager
    def mounted(self, source: str, *options: str) -> Iterator[str]:
        self.run("mount", *options, source, "/mnt")
        yield "/mnt"
        self.run("umount /mnt")
