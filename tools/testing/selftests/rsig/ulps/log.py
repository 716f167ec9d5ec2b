# SPDX-License-Identifier: GPL-2.0
"""The kernel's log."""

import os
from collections.abc import Callable
from contextlib import suppress


def logged_during(action: Callable[[], object]) -> str:
    fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    os.lseek(fd, 0, os.SEEK_END)
    text = b""
    try:
        action()
        with suppress(BlockingIOError):
            while True:
                text += os.read(fd, 8192)
    finally:
        os.close(fd)
    return text.decode()
