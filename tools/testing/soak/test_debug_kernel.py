# SPDX-License-Identifier: GPL-2.0
"""The teardowns and user programs on the debug kernel, and a failure of each allocation in turn."""

import errno
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from ..harness.guest import Guest
from ..harness.settings import number, some_of
from ..harness.subcases import Subcases
from ..lib import nvme_host
from ..lib.device import ENGINES, choose
from ..lib.leaks import expect_no_leak_by_kmemleak
from ..lib.link import loopback
from ..lib.objects import objects, use_peers
from ..lib.unprivileged import REMOVALS, remove_under_traffic, run_group, user_link
from .rounds import TEARDOWNS, run_teardowns

KINDS = some_of("DEBUG_KINDS", [*TEARDOWNS, "programs", "nvme_host", "allocations"])
ROUNDS = number("DEBUG_ROUNDS", 5)
SITES = "/sys/kernel/debug/alloc_sites"
TRIES = 3
# A socket that gets no inode gives ENFILE.
NO_MEMORY = errno.ENOMEM, errno.ENFILE

pytestmark = pytest.mark.machine(KERNEL="debug", KDIR="")

# It returns whether it got its memory, and undoes what it has done.
type Scenario = Callable[[], bool]


@pytest.mark.wanted(set(KINDS) & set(TEARDOWNS))
def test_teardown_is_silent_and_leaks_nothing(machine, guest, subcases):
    run_teardowns(machine, subcases, KINDS, ROUNDS)
    subcases.run("unloads_without_a_leak", expect_no_leak_by_kmemleak, guest)


def run_programs(guest: Guest, engine: str, group: str, rounds: int) -> None:
    choose(guest, "engine", engine)
    run_group(user_link(guest), Subcases(), group, ROUNDS=rounds, SECONDS_PER_CASE=120 * rounds)


@pytest.mark.wanted("programs" in KINDS)
def test_programs_leave_it_silent_and_leak_nothing(machine, guest, subcases):
    def remove_repeatedly(removal: str) -> None:
        for _ in range(ROUNDS):
            remove_under_traffic(user_link(guest), removal)
            machine.tidy()

    for engine in ENGINES:
        for group, rounds in ("abuse", 4 * ROUNDS), ("random", 200 * ROUNDS):
            subcases.run(f"{engine} {group}", run_programs, guest, engine, group, rounds)
            machine.tidy()
    for group in "queues", "memory", "multicast", "requests", "isolation":
        subcases.run(group, run_programs, guest, "soft", group, 1)
        machine.tidy()
    for removal in REMOVALS:
        subcases.run(removal, remove_repeatedly, removal)
    guest.load("rdma_rsig")
    subcases.run("unloads_without_a_leak", expect_no_leak_by_kmemleak, guest)


@pytest.mark.wanted("nvme_host" in KINDS)
def test_rust_nvme_host_is_silent_and_leaks_nothing(machine, guest, subcases):
    for kind in nvme_host.KINDS:
        link = nvme_host.wire(guest, kind)
        nvme_host.serve(link)
        for removal in nvme_host.REMOVALS:
            subcases.run(f"{kind} {removal}", nvme_host.survive, link, removal, ROUNDS)
        machine.tidy()
    guest.unload("rust_blk")
    subcases.run("unloads_without_a_leak", expect_no_leak_by_kmemleak, guest)


class Site(NamedTuple):
    """A call in rdma_rsig that leads to an allocation, as modules/alloc_sites has found it."""

    address: int
    innermost: str
    failures: int
    place: str
    name: str


class Sweeper:
    """Fails an allocation below each site. Its report says what became of each."""

    def __init__(self, guest: Guest, report: Path) -> None:
        self._guest, self._report = guest, report
        self._swept: set[str] = set()
        guest.unload("rdma_rsig")
        guest.run("modprobe -a alloc_sites ib_core udp_tunnel ip6_udp_tunnel")
        self._set_fault("verbose", 0)
        self._set_fault("ignore-gfp-wait", "N")
        guest.write("/sys/kernel/debug/fail_page_alloc/min-order", 2)

    def _set_fault(self, attribute: str, value: int | str) -> None:
        # A large kmalloc() goes straight to the page allocator.
        for allocator in "failslab", "fail_page_alloc":
            self._guest.write(f"/sys/kernel/debug/{allocator}/{attribute}", value)

    def _sites(self) -> list[Site]:
        lines = (line.split(maxsplit=4) for line in self._guest.read(SITES).splitlines())
        return [Site(int(a, 16), inner, int(n), place, name) for a, inner, n, place, name in lines]

    def _fail(self, site: Site, scenario: Scenario) -> tuple[Site, str]:
        """Returns the site again, since the module may have moved, and the outcome."""
        self._guest.write(SITES, "")
        self._set_fault("require-start", hex(site.address))
        self._set_fault("require-end", hex(site.address + 1))
        # kvrealloc() and the XArray each try twice.
        self._set_fault("times", 2)
        self._set_fault("probability", 100)
        outcome = "succeeded" if scenario() else "refused"
        self._set_fault("probability", 0)

        again = next((each for each in self._sites() if each.place == site.place), None)
        return again or site, outcome if again and again.failures else "missed"

    def sweep(self, scenario: Scenario, reset: Callable[[], object] = lambda: None) -> None:
        """Takes the sites that no earlier sweep has. A reset brings back those of a first run."""
        reset()
        self._guest.write(SITES, "")
        assert scenario()
        swept_before = len(self._swept)
        for site in self._sites():
            if site.place in self._swept:
                continue
            self._guest.write("/dev/kmsg", f"rsig selftest: failing {site.name}")
            for attempt in range(TRIES):
                if attempt:
                    reset()
                site, outcome = self._fail(site, scenario)
                if outcome != "missed":
                    self._swept.add(site.place)
                    break
            with self._report.open("a") as report:
                print(scenario.__name__, outcome, site.innermost, site.name, file=report)
        assert len(self._swept) > swept_before
        assert scenario()


def command_gets_memory(guest: Guest, command: str) -> bool:
    result = guest.attempt(command)
    assert not result.status or any(os.strerror(code) in result.text for code in NO_MEMORY), result
    return not result.status


def objects_get_memory(guest: Guest, command: str) -> bool:
    try:
        objects(guest, command)
    except OSError as error:
        assert error.errno in NO_MEMORY
        return False
    return True


def sweep_loading(sweeper: Sweeper, guest: Guest) -> None:
    def load_module() -> bool:
        is_loaded = command_gets_memory(guest, "modprobe rdma_rsig")
        guest.unload("rdma_rsig")
        return is_loaded

    sweeper.sweep(load_module)


def sweep_objects(sweeper: Sweeper, guest: Guest, engine: str) -> None:
    choose(guest, "engine", engine)
    device = use_peers(guest).target

    def use_objects() -> bool:
        guest.write("/proc/sys/net/ipv4/route/flush", 1)
        # Once the objects exist, nothing may fail.
        if exist := objects_get_memory(guest, "open"):
            objects(guest, "move")
        objects(guest, "close")
        return exist

    def connect_once() -> bool:
        return objects_get_memory(guest, "cycle 1")

    def renew_device() -> None:
        """A new one has no spare packets, and so must allocate them."""
        device.delete()
        device.add()
        device.await_ready()

    sweeper.sweep(use_objects, renew_device)
    if engine == "soft":
        sweeper.sweep(connect_once, renew_device)


def sweep_adding(sweeper: Sweeper, guest: Guest) -> None:
    device = loopback(guest).target
    device.delete()

    def add_link() -> bool:
        command = f"rdma link add {device} type rsig netdev {device.netdev}"
        if is_added := command_gets_memory(guest, command):
            device.delete()
        assert device.is_gone()
        return is_added

    sweeper.sweep(add_link)


@pytest.mark.wanted("allocations" in KINDS)
def test_each_allocation_may_fail(machine, guest, folder, subcases):
    sweeper = Sweeper(guest, folder / "sites")
    subcases.run("loading", sweep_loading, sweeper, guest)
    for engine in "soft", "mlx5":
        subcases.run(f"objects on {engine}", sweep_objects, sweeper, guest, engine)
        machine.tidy()
    subcases.run("adding a link", sweep_adding, sweeper, guest)
    machine.tidy()
    subcases.run("unloads_without_a_leak", expect_no_leak_by_kmemleak, guest)
