# SPDX-License-Identifier: GPL-2.0
"""The disk of samples/nvme_host, on the stock nvmet-rdma."""

from concurrent.futures import Future

from ..agent import direct_io
from ..harness.guest import Guest, in_background
from ..harness.waiting import eventually
from .device import DEBUGFS, Device, Meter, choose
from .disk import NQN, Disk, Medium, failing_with, link_options
from .link import Link, veth, with_peer

MODULE, PATH = "rust_nvme_host", "/dev/rnvme0"
EXPORT = f"/sys/kernel/config/nvmet/ports/4420/subsystems/{NQN}"
SUBSYSTEM = f"/sys/kernel/config/nvmet/subsystems/{NQN}"
REMOVALS = ("remove_target", "delete_link", "unload_module")
# The host's device: an engine of rsig, or rxe with the software path.
KINDS = ("soft", "mlx5", "rxe")


class _SoftwareEnd(Device):
    def counters(self) -> dict[str, int]:
        lines = self.guest.read(f"{DEBUGFS}/software_path").splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}


class _SoftwareLink(Link):
    @property
    def rsig_devices(self) -> list[Device]:
        """Both ends count their blocks."""
        return self.devices


def wire(guest: Guest, kind: str) -> Link:
    """A veth from a device of this kind to an rsig device."""
    choose(guest, "engine", "soft" if kind == "rxe" else kind)
    if kind != "rxe":
        return veth(guest)
    link = with_peer(guest, "rxe")
    peer = link.initiator
    return _SoftwareLink(
        link.target, _SoftwareEnd(guest, peer.name, peer.netdev, "rxe", peer.netns)
    )


def serve(link: Link, medium: Medium | None = None, pi: bool = True) -> None:
    options = [*(medium.options() if medium else ()), *([] if pi else ["--no-pi"])]
    link.target.guest.run("rsig-disk up nvme --target-only", *link_options(link), *options)


def load_command(link: Link, **parameters: str | int) -> str:
    guest = link.initiator.guest
    # An emulated guest on a busy host can miss the default timeouts.
    defaults = {"address": link.address, "nqn": NQN, "timeout": 120, "keep_alive": 120}
    defaults["hostnqn"] = guest.read("/etc/nvme/hostnqn")
    words = (f"{name}={value}" for name, value in (defaults | parameters).items())
    return link.initiator.in_netns(f"modprobe {MODULE} {' '.join(words)}")


class RustDisk(Disk):
    """Loading the module connects it, and unloading disconnects it."""

    def __init__(self, link: Link, medium: Medium | None = None, **parameters: str | int) -> None:
        super().__init__(link, "nvme", PATH, medium)
        self.guest.run(load_command(link, **parameters))
        self.guest.defer(self.unload)

    def unload(self) -> None:
        self.guest.unload(MODULE)
        assert not self.guest.exists(self.sysfs)

    def start_io(self) -> list[Future[None]]:
        """Returns a reader and a writer, once both have requests in the driver."""

        def start(is_write: bool) -> Future[None]:
            arguments = self.path, is_write, [*range(16 * is_write, 16 * is_write + 16)], "stop"
            return in_background(lambda: self.guest.call(direct_io.keep_moving, *arguments))

        def is_in_flight() -> bool:
            assert not any(worker.done() for worker in workers)
            in_flight = self.attribute("inflight").split()
            return "0" not in in_flight and meter["sig_blocks_checked"] >= 1024

        meter, workers = Meter(self.link.target), [start(False), start(True)]
        eventually(is_in_flight)
        return workers


def survive(link: Link, removal: str, rounds: int = 1) -> None:
    """Takes something away from under protected I/O, which must fail, and then unloads."""
    guest = link.target.guest
    log = guest.log.watch()
    for _ in range(rounds):
        if link.initiator.is_gone():
            link.initiator.add()
            link.initiator.await_ready()
        disk = RustDisk(link, depth=8)
        workers = disk.start_io()
        if removal == "remove_target":
            guest.remove(EXPORT)
        elif removal == "delete_link":
            guest.run(link.initiator.in_netns("rdma link delete"), link.initiator.name)
        else:
            disk.unload()
        for worker in workers:
            with failing_with():
                worker.result()
        if removal != "unload_module":
            # No CPU's queue holds its requests back.
            for cpu in guest.names("/sys/devices/system/cpu/cpu[0-9]*"):
                read = f"taskset --cpu-list {cpu[3:]} dd if={disk} of=/dev/null iflag=direct"
                guest.fails("Input/output error", read)
            disk.unload()
        if not guest.exists(EXPORT):
            guest.symlink(SUBSYSTEM, EXPORT)
    assert not log.lines("PI error found|protection error|ETIMEDOUT|Error.110")
