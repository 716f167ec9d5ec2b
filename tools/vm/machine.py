# SPDX-License-Identifier: GPL-2.0
"""What a guest is made of, as a QEMU command line."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import disks

RUN = Path("/rsig/run")
# The guest mounts these on their own, at /rsig/out and /rsig/script. One 9p mount
# confuses two paths to the same folder, so it must never walk to them through its root.
OUT = Path("/rsig/host/out")
SCRIPT_FOLDER = Path("/rsig/host/script")
SHARED = OUT / "shared"
LINK_SOCKET = "/tmp/link.sock"
# Whoever listens on this in a guest's folder is connected to that guest's /dev/vport*p2.
AGENT_SOCKET = "agent.sock"

KERNEL_ARGUMENTS = (
    "console=ttyS0",
    "loglevel=8",
    "printk.time=1",
    "printk.devkmsg=on",
    # A busy host makes the early timer check fail for no fault of the guest.
    "no_timer_check",
    # QEMU 10's emulator can abort in iotlb_to_section() if one CPU does MMIO while
    # another sizes PCI BARs. The guest's init starts the other CPUs afterwards.
    "maxcpus=1",
    # Stop at the first sign of trouble; with -no-reboot a panic ends QEMU.
    "panic=-1",
    "oops=panic",
    "panic_on_warn=1",
    "softlockup_panic=1",
    "hung_task_panic=1",
    "sysctl.kernel.panic_on_rcu_stall=1",
)

# Each round of a string instruction would count as one, so the kernel is made to copy and to clear
# by words. 395 is X86_FEATURE_FSRS, which has no name.
ICOUNT_ARGUMENTS = ("clocksource=tsc", "tsc=reliable", "clearcpuid=erms,fsrm,395")


def _share(tag: str, folder: Path, extra: str = "") -> list[str]:
    return [
        "-virtfs",
        f"local,mount_tag={tag},path={folder},security_model=none,multidevs=remap{extra}",
    ]


@dataclass(frozen=True)
class Machine:
    node: int | None  # None: the only guest
    cpus: int
    memory_mib: int
    accelerator: str
    gdb: str
    append: str
    tolerate: str  # the kernel function, if any, whose warnings do not end the run
    icount: bool  # whether the clock counts instructions

    @property
    def folder(self) -> Path:
        return OUT / f"node{self.node}" if self.node else OUT

    @property
    def kernel_log(self) -> Path:
        return self.folder / "dmesg.log"

    @property
    def output_log(self) -> Path:
        return self.folder / "output.log"

    @property
    def interactive(self) -> bool:
        return not os.path.lexists(RUN / "script")

    def command(self) -> list[str]:
        return [
            "qemu-system-x86_64",
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-machine", "q35,sata=off,smbus=off,i8042=off"),
            *("-accel", self.accelerator, "-cpu", "max"),
            *(("-icount", "shift=0,sleep=off") if self.icount else ()),
            *("-smp", str(self.cpus), "-m", f"{self.memory_mib}M"),
            *("-kernel", str(RUN / "vmlinuz"), "-initrd", str(RUN / "initramfs")),
            *("-append", self._kernel_arguments()),
            *("-serial", f"file:{self.kernel_log}"),
            *_share("root", Path("/"), ",readonly=on"),
            *_share("script", SCRIPT_FOLDER, ",readonly=on"),
            *_share("out", self.folder),
            *disks.qemu_options(self.folder),
            *self._terminal(),
            *self._agent(),
            *self._link(),
            *self._debugger(),
        ]

    def _kernel_arguments(self) -> str:
        arguments = list(KERNEL_ARGUMENTS)
        # The kernel passes what it does not know to init, as its environment.
        if self.node:
            arguments.append(f"NODE={self.node}")
        if self.interactive:
            columns, lines = shutil.get_terminal_size()
            arguments.append("INTERACTIVE=1")
            arguments += [f"TERM={os.environ['TERM']}", f"COLUMNS={columns}", f"LINES={lines}"]
        if self.gdb != "0":
            arguments.append("nokaslr")
        if self.icount:
            arguments += ICOUNT_ARGUMENTS
        if self.tolerate:
            arguments.append("panic_on_warn=0")
        return " ".join([*arguments, self.append])

    def _terminal(self) -> list[str]:
        if self.interactive:
            backend, port = "stdio,signal=off", "virtconsole"
        else:
            backend, port = f"file,path={self.output_log}", "virtserialport,nr=1"
        return [
            # Without ioeventfd, output is in the file when the guest's write returns.
            *("-device", "virtio-serial-pci,max_ports=3,ioeventfd=off"),
            *("-chardev", f"{backend},id=terminal"),
            *("-device", f"{port},chardev=terminal"),
        ]

    def _agent(self) -> list[str]:
        path = self.folder / AGENT_SOCKET
        if not path.is_socket():
            return []
        return [
            *("-chardev", f"socket,id=agent,path={path}"),
            *("-device", "virtserialport,nr=2,chardev=agent"),
        ]

    def _link(self) -> list[str]:
        if not self.node:
            return []
        role = "server=on" if self.node == 1 else "server=off,reconnect-ms=100"
        return [
            *("-netdev", f"stream,id=link,{role},addr.type=unix,addr.path={LINK_SOCKET}"),
            *("-device", f"virtio-net-pci,netdev=link,romfile=,mac=52:54:00:00:00:0{self.node}"),
            *_share("shared", SHARED),
        ]

    def _debugger(self) -> list[str]:
        if self.gdb == "0":
            return []
        options = ["-gdb", f"unix:{self.folder}/gdb.sock,server=on,wait=off"]
        return [*options, "-S"] if self.gdb == "wait" else options
