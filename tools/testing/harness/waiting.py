# SPDX-License-Identifier: GPL-2.0
"""Waits for what must happen. The limit only keeps a broken run from hanging."""

import inspect
import time
from collections.abc import Callable

_PATIENCE_SECONDS = 180
_POLL_SECONDS = 0.05


def eventually[T](probe: Callable[[], T | None], failure: Callable[[], object] | None = None) -> T:
    """Returns the probe's first true result. If there is none, `failure` says what was seen."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := probe()):
        if time.monotonic() > deadline:
            seen = failure() if failure else inspect.getsource(probe).strip()
            raise AssertionError(f"waited in vain: {seen}")
        time.sleep(_POLL_SECONDS)
    return result
