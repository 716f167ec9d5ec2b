# SPDX-License-Identifier: GPL-2.0
"""Takes something away from under protected I/O, any number of times."""

from concurrent.futures import Future
from contextlib import suppress

from ..agent import direct_io
from ..harness.guest import Guest, in_background
from ..harness.waiting import eventually
from .device import choose
from .disk import (
    CONTROLLERS,
    ISER_PORTAL_GROUP,
    NQN,
    Disk,
    await_fabric_namespace,
    connect,
    failing_with,
    link_options,
)
from .link import WIRINGS

_NVMET = "/sys/kernel/config/nvmet"
_EXPORT = f"{_NVMET}/ports/4420/subsystems/{NQN}"


class Session:
    """A protected disk that is connected again after each removal.

    rsig-disk is too slow for each round, so NVMe-oF's rounds repeat only what they undid, and
    connect one short queue.
    """

    def __init__(self, guest: Guest, transport: str, engine: str, wiring: str = "loopback") -> None:
        self._guest, self._transport, self._engine, self._wiring = guest, transport, engine, wiring
        choose(guest, "engine", engine)
        self._link = WIRINGS[wiring](guest)
        self._disk = self._connect()
        self._disk.expect_format()
        self._disk.expect_protected_io()

    def _connect(self) -> Disk:
        guest = self._guest
        if self._transport == "iser":
            return connect(self._link, "iser")
        if guest.exists("/run/rsig-disk/nvme"):
            guest.symlink(f"{_NVMET}/subsystems/{NQN}", _EXPORT)
        else:
            guest.load("nvme_rdma")
            guest.run("rsig-disk up nvme --target-only", *link_options(self._link))
            guest.defer(guest.attempt, "nvme disconnect --nqn", NQN)
        guest.write(
            "/dev/nvme-fabrics",
            f"transport=rdma,traddr={self._link.address},trsvcid=4420,nqn={NQN},keep_alive_tmo=60,"
            f"hostnqn={guest.read('/etc/nvme/hostnqn')},hostid={guest.read('/etc/nvme/hostid')},"
            "nr_io_queues=1,queue_size=16",
        )
        (self._controller,) = guest.find(CONTROLLERS)
        return await_fabric_namespace(self._link)

    def _disconnect(self) -> None:
        guest = self._guest
        if self._transport == "iser":
            self._disk.disconnect()
            return
        # The loss of its device deletes a controller too.
        with suppress(OSError):
            guest.write(f"{self._controller}/delete_controller", 1)
        eventually(lambda: not guest.exists(self._controller))
        if guest.exists(_EXPORT):
            guest.remove(_EXPORT)

    def _restore_link(self) -> None:
        guest, target = self._guest, self._link.target
        choose(guest, "engine", self._engine)
        if not guest.exists(f"/sys/class/net/{target.netdev}"):
            self._link = WIRINGS[self._wiring](guest)
        elif target.is_gone():
            self._link.add_devices()
        assert target.engine == self._engine

    def _start_io(self, round: int) -> list[Future[None]]:
        """Reads the half of the disk that the last round wrote to, and writes the other."""

        def start(is_write: bool) -> Future[None]:
            half = [(round + is_write + 1) % 2 * 32 + mebibyte for mebibyte in range(32)]
            arguments = self._disk.path, is_write, half, "stop"
            return in_background(lambda: self._guest.call(direct_io.keep_moving, *arguments))

        return [start(False), start(True)]

    def _await_protected_io(self, workers: list[Future[None]]) -> None:
        """The block layer has both reads and writes in the driver, and blocks are being checked."""
        meter = self._link.meter()

        def is_in_flight() -> bool:
            assert not any(worker.done() for worker in workers)
            in_flight = self._guest.read(f"{self._disk.queue}/inflight").split()
            return "0" not in in_flight and meter["sig_blocks_checked"] >= 1024

        eventually(is_in_flight)

    def remove_target(self) -> None:
        if self._transport == "iser":
            self._guest.write(f"{ISER_PORTAL_GROUP}/enable", 0)
        else:
            self._guest.remove(_EXPORT)
            state = f"{self._controller}/state"
            eventually(lambda: "live" not in self._guest.read_each(state).values())

    def delete_link(self) -> None:
        for device in reversed(self._link.devices):
            device.delete()

    def delete_netdev(self) -> None:
        self._guest.run("ip link delete", self._link.target.netdev)
        eventually(lambda: all(device.is_gone() for device in self._link.devices))

    def unload_module(self) -> None:
        self._guest.unload("rdma_rsig")
        assert all(device.is_gone() for device in self._link.devices)

    def survive(self, kind: str, rounds: int = 1) -> None:
        """The kind is "reset_controller", or the name of a removal above."""
        log = self._guest.log.watch()
        if kind == "reset_controller":
            self._reset_controller(rounds)
            assert len(log.lines("creating 1 I/O queues")) == rounds
        else:
            for round in range(rounds):
                workers = self._start_io(round)
                self._await_protected_io(workers)
                getattr(self, kind)()
                # Until then, the ULPs may hold the errors back.
                self._disconnect()
                for worker in workers:
                    with failing_with():
                        worker.result()
                self._restore_link()
                self._disk = self._connect()
            assert not log.lines("QID [0-9]+ timeout")
        assert not log.lines("PI error found")

    def _reset_controller(self, rounds: int) -> None:
        workers = self._start_io(0)
        for _ in range(rounds):
            self._await_protected_io(workers)
            self._guest.write(f"{self._controller}/reset_controller", 1)
        self._await_protected_io(workers)
        self._guest.write("stop", "")
        for worker in workers:
            worker.result()
        self._guest.remove("stop")

    def finish(self) -> None:
        """Moves data, catches a corruption, and takes everything down."""
        self._disk.expect_protected_io()
        self._disk.expect_corruption_caught()
        if self._transport == "nvme":
            self._guest.run("nvme disconnect --nqn", NQN)
        self._disk.disconnect()
        self.delete_netdev()
