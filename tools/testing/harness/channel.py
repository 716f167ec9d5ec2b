# SPDX-License-Identifier: GPL-2.0
"""The host's end of the connection to an agent. Any thread may call."""

import itertools
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, cast

from ..agent import framing


class GuestLostError(Exception):
    """The guest has stopped, or is out of time."""


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._ready: Future[Any] = Future()
        self._pending: dict[int | str, Future[Any]] = {"ready": self._ready}
        self.is_lost = False
        threading.Thread(target=self._receive, daemon=True).start()

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, *answer = framing.receive(self._connection.fileno())
                self._pending.pop(number).set_result(answer)
        with self._lock:
            self.is_lost = True
            self._connection.close()
            for future in self._pending.values():
                future.set_exception(GuestLostError("the guest has stopped"))

    def call[T](self, function: Callable[..., T], arguments: tuple[Any, ...], seconds: float) -> T:
        future: Future[Any] = Future()
        try:
            self._ready.result(seconds)
            with self._lock:
                if self.is_lost:
                    raise GuestLostError("the guest has stopped")
                number = next(self._numbers)
                self._pending[number] = future
                request = number, function.__module__, function.__name__, arguments
                framing.send(self._connection.fileno(), request)
            kind, value = future.result(seconds)
        except TimeoutError:
            raise GuestLostError(f"time ran out in {function.__name__}{arguments!r:.200}") from None
        if kind == "errno":
            raise OSError(*value)
        if kind == "error":
            raise RuntimeError(value)
        return cast(T, value)

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
