# SPDX-License-Identifier: GPL-2.0
"""The module's parameters, and the counters and the injector of a link."""

import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .cases import expect

# The one that rsig-disk makes.
_LINK = "rsig0"
_CLOCK_MONOTONIC_COARSE = 6


def choose(parameter: str, value: str) -> None:
    subprocess.run(["modprobe", "rdma_rsig"], check=True)
    Path("/sys/module/rdma_rsig/parameters", parameter).write_text(value)


def _await_tick() -> None:
    start = time.clock_gettime_ns(_CLOCK_MONOTONIC_COARSE)
    while time.clock_gettime_ns(_CLOCK_MONOTONIC_COARSE) == start:
        time.sleep(0.001)


def counters(names: Iterable[str], link: str = _LINK) -> dict[str, int]:
    folder = Path("/sys/class/infiniband", link, "ports/1/hw_counters")
    # The RDMA core repeats its last values until the next tick, and an I/O can take less.
    _await_tick()
    return {name: int((folder / name).read_bytes()) for name in names}


@contextmanager
def rising(link: str = _LINK, /, **amounts: int) -> Iterator[None]:
    before = counters(amounts, link)
    yield
    rises = {name: value - before[name] for name, value in counters(amounts, link).items()}
    expect("the rise of the counters", rises, amounts)


@contextmanager
def corrupting(field: str, side: str, block: int, link: str = _LINK) -> Iterator[None]:
    """Flip one bit, in the first transfer that the body makes."""
    rule = f"{field} {side} block={block} times=1"
    injector = Path("/sys/kernel/debug/rdma_rsig", link, "corrupt")
    injector.write_text(rule)
    try:
        with rising(link, injected_errors=1):
            yield
    except Exception as error:
        error.add_note(f"with the injector of {link} set to '{rule}'")
        raise
    finally:
        injector.write_text("off")
