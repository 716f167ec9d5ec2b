# SPDX-License-Identifier: GPL-2.0
"""Serves calls on the file descriptor that is its argument, until the harness closes it."""

import functools
import importlib
import os
import sys
import threading
from typing import Any

from . import framing

# So many calls can be under way at once.
THREADS = 8

channel = int(sys.argv[1])
receiving, sending = threading.Lock(), threading.Lock()
load = functools.cache(importlib.import_module)


def execute(module: str, function: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return "result", getattr(load(module), function)(*arguments)
    except OSError as error:
        return "errno", (error.errno, error.strerror, error.filename)
    except Exception as error:
        return "error", f"{module}.{function}: {error!r}"


def serve() -> None:
    try:
        while True:
            with receiving:
                number, *call = framing.receive(channel)
            answer = execute(*call)
            with sending:
                framing.send(channel, (number, *answer))
    except EOFError:
        os._exit(0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


for _ in range(THREADS - 1):
    threading.Thread(target=serve).start()
framing.send(channel, ("ready",))
serve()
