# SPDX-License-Identifier: GPL-2.0
"""Programs. Their output goes to files in memory, since a daemon can keep a pipe from ending."""

import os
import subprocess

_running: dict[int, tuple[subprocess.Popen[bytes], int, int]] = {}


def _contents(fd: int) -> str:
    return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")


def start(command: list[str], text: str = "") -> int:
    """Returns its process ID. The text is its input."""
    stdin, stdout, stderr = (os.memfd_create("stream") for _ in range(3))
    try:
        os.pwrite(stdin, text.encode(), 0)
        process = subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
    finally:
        os.close(stdin)
    _running[process.pid] = process, stdout, stderr
    return process.pid


def errors_so_far(pid: int) -> str:
    return _contents(_running[pid][2])


def wait(pid: int) -> tuple[int, str, str]:
    """Returns its status, its output and its errors."""
    process, stdout, stderr = _running.pop(pid)
    try:
        return process.wait(), _contents(stdout), _contents(stderr)
    finally:
        os.close(stdout)
        os.close(stderr)


def stop(pid: int) -> None:
    if pid in _running:
        _running[pid][0].terminate()
        wait(pid)


def run(command: list[str], text: str) -> tuple[int, str, str]:
    return wait(start(command, text))
