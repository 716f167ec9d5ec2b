# SPDX-License-Identifier: GPL-2.0
"""Drives the program in tools/testing/user. Its far end is a link's target."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..agent import processes
from ..harness.commands import Result
from ..harness.foreign_results import from_ktap
from ..harness.guest import Guest
from ..harness.subcases import Subcases
from ..harness.waiting import eventually
from .link import Link, veth

PROGRAM = "/usr/local/libexec/rsig-user-test"


def user_link(guest: Guest) -> Link:
    """Its MTU makes short messages span packets."""
    return veth(guest, mtu=1500)


def _command(link: Link, group: str, settings: dict[str, int | str]) -> str:
    variables = " ".join(f"{name}={value}" for name, value in settings.items())
    return f"env {variables} {PROGRAM} {link.initiator} {link.target} {group}"


@contextmanager
def _in_silence(guest: Guest) -> Iterator[None]:
    """A program must not be able to drown what rsig has to say of modules."""
    log = guest.log.watch()
    yield
    assert not log.lines("rdma_rsig:")


def run_group(
    link: Link, subcases: Subcases, group: str, launcher: str = "", **settings: int | str
) -> None:
    """Each of its cases is a subcase. None may leave an object behind."""
    guest, chosen = link.target.guest, filter(None, [subcases.chosen])
    with _in_silence(guest), link.target.leaking_nothing(), link.initiator.leaking_nothing():
        result = guest.attempt(f"{launcher} {_command(link, group, settings)}", *chosen)
        subcases.add(from_ktap(result.output), result.errors)


@contextmanager
def while_waiting(link: Link, group: str, **settings: int | str) -> Iterator[None]:
    """Runs the body once the group's only case waits for it. That case must then pass."""
    guest = link.target.guest
    pid = guest.start(_command(link, group, settings))
    assert eventually(lambda: guest.call(processes.errors_so_far, pid)) == "waiting\n"
    yield
    guest.run("touch resume")
    result = Result(*guest.call(processes.wait, pid))
    guest.remove("resume")
    assert not result.status, result.text


def delete_links(link: Link) -> None:
    for device in link.devices:
        device.delete()


def delete_netdev(link: Link) -> None:
    link.target.guest.run("ip link delete", link.target.netdev)
    eventually(lambda: all(device.is_gone() for device in link.devices))


def unload_module(link: Link) -> None:
    link.target.guest.unload("rdma_rsig")
    assert not link.target.guest.has_module("rdma_rsig")


REMOVALS: dict[str, Callable[[Link], None]] = {
    remove.__name__: remove for remove in (delete_links, delete_netdev, unload_module)
}


def remove_under_traffic(link: Link, removal: str) -> None:
    with _in_silence(link.target.guest), while_waiting(link, "removal"):
        REMOVALS[removal](link)
