# SPDX-License-Identifier: GPL-2.0
"""Teardown under I/O with slab debugging, a search for leaks, and connections in volume."""

import re
import time
from collections import Counter

import pytest

from ..harness.guest import Guest
from ..harness.settings import number, some_of
from ..harness.waiting import eventually
from ..lib.device import Meter
from ..lib.fixtures import each_engine
from ..lib.leaks import expect_no_leak_by_slab_debugging
from ..lib.objects import load_objects, objects, use_peers
from .rounds import TEARDOWNS, run_teardowns

KINDS = some_of("TEARDOWN_KINDS", [*TEARDOWNS, "connections"])
ROUNDS = number("TEARDOWN_ROUNDS", 100)
# Fewer would not stand out from the noise.
CYCLES_PER_ENGINE = (number("TEARDOWN_CYCLES", 5000, least=1000) + 1) // 2
# In objects of one cache, or in pages. Losing one in every tenth cycle exceeds it.
MAX_GROWTH = CYCLES_PER_ENGINE // 10 - 1

# Slab debugging makes /proc/slabinfo exact.
with_connections = pytest.mark.machine(KERNEL="", KDIR="", APPEND="slub_debug=FZP")


# U records who has allocated each object, and so finds leaks.
@pytest.mark.wanted(set(KINDS) & set(TEARDOWNS))
@pytest.mark.machine(KERNEL="", KDIR="", APPEND="slub_debug=FZP;FZPU,kmalloc-*,skbuff_*")
def test_teardown_is_silent_and_leaks_nothing(machine, guest, subcases):
    run_teardowns(machine, subcases, KINDS, ROUNDS)
    subcases.run("unloads_without_a_leak", expect_no_leak_by_slab_debugging, guest)


def memory(guest: Guest) -> Counter[str]:
    """Returns the objects in each slab cache, and the pages that neither slabs nor files have."""
    # Each program leaves hundreds of objects to kfree_rcu() for five seconds.
    time.sleep(7)
    guest.write("/proc/sys/vm/stat_refresh", 1)
    slabs, zones = guest.read("/proc/slabinfo"), guest.read("/proc/zoneinfo")

    def total(name: str) -> int:
        return sum(map(int, re.findall(rf"^ +(?:{name}) +(\d+)", zones, re.M)))

    others = "pages free|count:|nr_(?:slab_(?:un)?reclaimable|file_pages|anon_pages)"
    caches = {line.split()[0]: int(line.split()[1]) for line in slabs.splitlines()[2:]}
    return Counter(caches | {"pages": total("managed") - total(others)})


def greatest_growth(guest: Guest, before: Counter[str]) -> tuple[str, int]:
    now = memory(guest)
    now.subtract(before)
    return now.most_common(1)[0]


@pytest.mark.wanted("connections" in KINDS)
@with_connections
@each_engine
def test_connections_leave_memory_flat(rsig):
    """They go through rdma_cm. Each end has one of every object, and a QP that is used."""
    meter = Meter(use_peers(rsig).target)
    # This fills what is allocated on first use.
    objects(rsig, "cycle 2")
    before, packets = memory(rsig), meter["rcvd_pkts"]

    objects(rsig, f"cycle {CYCLES_PER_ENGINE}")
    # Five messages of the CM, a WRITE and its ACK.
    assert meter["rcvd_pkts"] - packets >= 7 * CYCLES_PER_ENGINE
    # The CM's time-wait state, and grace periods, hold some for a while.
    eventually(
        lambda: greatest_growth(rsig, before)[1] <= MAX_GROWTH,
        lambda: greatest_growth(rsig, before),
    )


@pytest.mark.wanted("connections" in KINDS)
@with_connections
def test_planted_leak_is_found(guest):
    load_objects(guest)
    before = memory(guest)
    for _ in range(0, CYCLES_PER_ENGINE // 5, 16):
        objects(guest, "leak")
    cache, growth = greatest_growth(guest, before)
    assert "kmalloc" in cache and cache.endswith("-64") and growth > MAX_GROWTH
