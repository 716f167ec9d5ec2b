# SPDX-License-Identifier: GPL-2.0
"""Runs a stock verbs program as server and as client, at the two ends of a veth."""

import os
import re
import signal
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass

from ..agent import processes
from ..harness.commands import Result
from ..harness.guest import Guest, in_background
from ..harness.subcases import Subcase, Subcases
from ..harness.waiting import eventually
from .device import Device, Meter
from .link import INITIATOR_ADDRESS, Link, with_peer

# These programs wait for ever for a packet that is lost.
_LIMIT_SECONDS = 90
# How long one end gets to say its part, once the other has failed.
_GRACE_SECONDS = 2
_FAULTS = (
    "malformed_pkts",
    "icrc_errors",
    "remote_access_errors",
    "invalid_requests",
    "cq_overflows",
)


def listens_by_tcp(device: Device) -> bool:
    tables = device.guest.read_each("/proc/net/tcp*").values()
    return any(re.search(r":0000 0A ", table) for table in tables)


def listens_by_cm(device: Device) -> bool:
    return "state LISTEN" in device.guest.run(f"rdma resource show cm_id link {device}")


@dataclass(frozen=True)
class Program:
    name: str
    # Commands, which may name their end's {device}, {gid} index and {address}, and the {server}.
    server: str
    client: str
    # The fewest packets that its data takes, to the server and back.
    packets: tuple[int, int]
    # What the client prints if it got to the end.
    report: str
    is_ready: Callable[[Device], bool] = listens_by_tcp
    # Further options for a client on rxe.
    rxe_options: str = ""
    # How it fails between two rxe devices, which alone excuses it from a pairing.
    rxe_failure: str = ""
    # The failure is rxe's own, so two rsig devices have no excuse.
    is_rxe_at_fault: bool = False

    def suits(self, *providers: str) -> bool:
        return not self.rxe_failure or (self.is_rxe_at_fault and "rxe" not in providers)


def load_user_verbs(guest: Guest) -> None:
    guest.load("ib_uverbs")
    guest.load("rdma_ucm")


def user_link(guest: Guest, server: str, client: str, mtu: int = 1500) -> Link:
    """Takes two providers. The target is the server's end."""
    load_user_verbs(guest)
    link = with_peer(guest, client, server, mtu)
    # libfabric stops its name server by connecting to it.
    guest.run("ip -netns peer link set lo up")
    return link


def ipv4_gid_index(device: Device) -> int:
    gids = device.guest.read_each(f"{device.sysfs}/ports/1/gids/[0-7]")
    return next(int(path[-1]) for path, gid in gids.items() if "0000:ffff:" in gid)


class _End:
    def __init__(self, link: Link, device: Device, template: str) -> None:
        self._guest = guest = device.guest
        self._command = template.format(
            device=device,
            gid=ipv4_gid_index(device),
            address=link.address if device is link.target else INITIATOR_ADDRESS,
            server=link.address,
        )
        limited = f"timeout --kill-after=5 {_LIMIT_SECONDS} {self._command}"
        self._pid = guest.start(device.in_netns(limited))
        self.result: Future[Result] = in_background(
            lambda: Result(*guest.call(processes.wait, self._pid))
        )

    def stop(self) -> None:
        if not wait([self.result], _GRACE_SECONDS).done:
            with suppress(ProcessLookupError):
                self._guest.call(os.kill, self._pid, int(signal.SIGTERM))

    def __str__(self) -> str:
        result = self.result.result()
        lines = result.output.splitlines()[-8:] + result.errors.splitlines()[-12:]
        return "\n    ".join([f"{self._command} gave {result.status}:", *lines])


def _converse(link: Link, program: Program) -> list[_End]:
    """Returns the server, and the client if it came to that, once they have ended."""
    server = _End(link, link.target, program.server)
    eventually(lambda: server.result.done() or program.is_ready(link.target))
    if server.result.done():
        return [server]
    options = program.rxe_options if link.initiator.provider == "rxe" else ""
    ends = [server, _End(link, link.initiator, f"{program.client} {options}".strip())]
    done, _ = wait([end.result for end in ends], return_when=FIRST_COMPLETED)
    if any(result.result().status for result in done):
        for end in ends:
            end.stop()
    wait([end.result for end in ends])
    return ends


def _expect_traffic(link: Link, meter: Meter, packets: tuple[int, int]) -> None:
    """Each device counts what the other has sent, so nothing was looped back."""
    server, client = (meter.at(device).rises() for device in link.devices)
    for least, sender, receiver in (packets[0], client, server), (packets[1], server, client):
        moved = sender["sent_pkts"], receiver["rcvd_pkts"]
        assert min(moved) >= least, f"{moved} packets were sent and received, of {least}"
    for device in link.rsig_devices:
        meter.at(device).expect(**dict.fromkeys(_FAULTS, 0))


def run(link: Link, program: Program) -> str:
    """Returns the client's output."""
    meter = Meter(*link.devices)
    ends = _converse(link, program)
    results = [end.result.result() for end in ends]
    try:
        if len(results) < 2 or any(result.status for result in results):
            raise AssertionError("it failed")
        # The pingpong programs succeed even so.
        if any("invalid data" in result.text for result in results):
            raise AssertionError("its data was damaged")
        if not re.search(program.report, results[-1].output, re.M):
            raise AssertionError(f"its report lacks {program.report!r}")
        _expect_traffic(link, meter, program.packets)
    except AssertionError as error:
        lines = [str(error).splitlines()[0], *map(str, ends)]
        for device in link.devices:
            rises = meter.at(device).rises().items()
            lines.append(f"{device}: " + " ".join(f"{name} {n}" for name, n in rises if n))
        raise AssertionError("\n  ".join(lines)) from None
    return results[-1].output


def expect_rxe_failure(link: Link, program: Program) -> None:
    ends = _converse(link, program)
    results = [end.result.result() for end in ends]
    if not any(each.status and program.rxe_failure in each.text for each in results):
        raise AssertionError("\n  ".join([f"no {program.rxe_failure!r}", *map(str, ends)]))


def run_each(
    subcases: Subcases,
    link: Link,
    programs: Iterable[Program],
    check: Callable[[Link, Program], object] = run,
) -> None:
    """Each is a subcase. They share nothing but the link, so a failure does not end the rest."""
    results, details = [], []
    for program in programs:
        if subcases.includes(program.name):
            try:
                check(link, program)
                results.append(Subcase(program.name, "ok"))
            except AssertionError as error:
                results.append(Subcase(program.name, "not ok"))
                details.append(f"{program.name}: {error}")
    subcases.add(results, "\n".join(details))
