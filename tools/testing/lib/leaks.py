# SPDX-License-Identifier: GPL-2.0
"""Finds memory that was not freed: by kmemleak, or else by slab debugging's flag U.

Either search must find a planted leak, after which the guest serves no other case.
"""

import re
import time

from ..harness.guest import Guest
from ..harness.waiting import eventually
from .objects import load_objects, objects

KMEMLEAK = "/sys/kernel/debug/kmemleak"


def _plant_leak(guest: Guest) -> None:
    guest.is_spent = True
    guest.unload("rdma_rsig")
    load_objects(guest)
    objects(guest, "leak")


def _live_objects(guest: Guest, module: str) -> list[str]:
    """Returns the count and call stack of each kind that it has allocated since it was loaded."""
    text = "\n".join(guest.read_each("/sys/kernel/debug/slab/*/alloc_traces").values())
    entries = [entry.strip() for entry in re.split(r"^(?= *\d+ )", text, flags=re.M)]
    # Deeper calls, as into sysfs, fill caches that are not its own.
    return [
        entry
        for entry in entries
        if any(f"[{module}]" in frame for frame in entry.splitlines()[1:5])
        and "do_one_initcall" not in entry
    ]


def expect_no_leak_by_slab_debugging(guest: Guest) -> None:
    """For when no device is left."""
    # Some are freed after a grace period.
    eventually(
        lambda: not _live_objects(guest, "rdma_rsig"),
        lambda: "\n".join(_live_objects(guest, "rdma_rsig")),
    )
    _plant_leak(guest)
    (planted,) = _live_objects(guest, "rdma_teardown")
    assert planted.startswith("16 ") and "plant_leak+" in planted


def expect_no_leak_by_kmemleak(guest: Guest) -> None:
    """For when no device is left."""
    _plant_leak(guest)
    # It reports only what is five seconds old, and the same in two scans.
    time.sleep(6)
    guest.write(KMEMLEAK, "scan")
    guest.write(KMEMLEAK, "scan")
    leaks = guest.read(KMEMLEAK).split("unreferenced object")[1:]
    assert leaks
    assert not "".join(leak for leak in leaks if " plant_leak+" not in leak)

    # lockdep turns itself off when its tables are full, and kmemleak when it has no memory.
    assert re.search(r"^ *debug_locks: +1$", guest.read("/proc/lockdep_stats"), re.M)
    guest.write(KMEMLEAK, "stack=on")
    guest.run("grep -qa __asan_report_load", guest.run("modinfo --filename rdma_rsig"))
