# SPDX-License-Identifier: GPL-2.0
"""iSER and NVMe-oF together under heavy I/O, with resets, memory pressure and injected errors."""

import errno
import itertools
import random
import re
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

import pytest

from ..harness.guest import Guest, repeating
from ..harness.settings import number, some_of
from ..harness.waiting import eventually
from ..lib.device import ENGINES, choose
from ..lib.disconnects import drop_iser_session, reconnecting
from ..lib.disk import (
    BLOCK_LAYER_PI_ERROR,
    CONTROLLERS,
    MAX_RETRIES,
    MIB,
    NQN,
    VERIFY,
    Disk,
    Medium,
    await_fabric_namespace,
    connect,
    failing_with,
)
from ..lib.link import Link, loopback

MINUTES = number("LOAD_MINUTES", 30)
# A queue this deep drains slowly under emulation. A timeout still fails the test.
TIMEOUT_SECONDS = 150
# Only a probe is long enough to have the block that the injector hits. It is one command: with
# PI, nvmet-rdma takes no more than 128 KiB.
PROBE_OFFSET, PROBE_LENGTH, FIRST_BAD_BLOCK = 56 * MIB, 128 << 10, 192
SPARE_MIB, MOST_LOG_LINES = 400, 400
# Not just "timed out", which the clocksource's watchdog says on a busy host.
TIMEOUTS = "timeout|timing out|recovery timed out|keep-alive timer|response to NOPIN"
HOLES = "/mnt/nvme/holes"

# A task may wait for several I/Os.
ARGUMENTS = (
    "slub_debug=FZP sysctl.kernel.hung_task_timeout_secs=600 nvme_core.multipath=0"
    f" nvme_core.io_timeout={TIMEOUT_SECONDS} nvme_core.admin_timeout={TIMEOUT_SECONDS}"
)


def connect_iser(link: Link) -> tuple[Disk, Disk]:
    raw = connect(link, "iser", medium=Medium("scsi_debug"))
    files = raw.add(Medium("qemu", 3, 4096))
    for disk, depth in (raw, 128), (files, 4):
        disk.guest.write(f"{disk.sysfs}/device/timeout", TIMEOUT_SECONDS)
        disk.guest.write(f"{disk.sysfs}/device/queue_depth", depth)
    return raw, files


def connect_nvme(link: Link) -> tuple[Disk, Disk]:
    guest = link.target.guest
    connect(link, "nvme").add(Medium(sector_size=4096))
    # rsig-disk's own connection has too few queues.
    guest.run("nvme disconnect --nqn", NQN)
    guest.run(
        f"nvme connect --transport rdma --traddr {link.address} --trsvcid 4420 --nqn {NQN}"
        f" --keep-alive-tmo {TIMEOUT_SECONDS} --nr-io-queues 4 --nr-write-queues 4 --queue-size 128"
    )
    raw, files = await_fabric_namespace(link, 1), await_fabric_namespace(link, 2)
    files.medium = Medium(sector_size=4096)
    (controller,) = guest.find(CONTROLLERS)
    # With the admin queue, and less one.
    assert [guest.read(f"{controller}/{name}") for name in ("queue_count", "sqsize")] == [
        "9",
        "127",
    ]
    return raw, files


def mount(raw: Disk, files: Disk) -> None:
    guest, folder = raw.guest, f"/mnt/{raw.transport}"
    raw.expect_format()
    files.expect_format()
    # These keep all but the probes at 192 blocks or fewer.
    guest.write(f"{raw.sysfs}/queue/nomerges", 2)
    guest.write(f"{files.sysfs}/queue/max_sectors_kb", 512)
    guest.run(f"mkfs.ext4 -q -F -b 4096 {files}")
    guest.defer(guest.run, f"e2fsck -fn {files}")
    mount_at(guest, folder, f"-o errors=panic {files}")


def mount_at(guest: Guest, folder: str, arguments: str) -> None:
    guest.make_folders(folder)
    guest.defer(guest.run, "rmdir", folder)
    guest.run(f"mount {arguments} {folder}")
    guest.defer(guest.run, "umount", folder)


class Pressure:
    """Pins all but a little memory, and fills that with page cache.

    From then on, whatever is allocated must first be reclaimed.
    """

    def __init__(self, guest: Guest) -> None:
        self._guest, self._next_hole = guest, 0
        mount_at(guest, "/mnt/pinned", "-t tmpfs -o size=100% tmpfs")
        guest.run(f"fallocate --length {self._mib('MemAvailable') - SPARE_MIB}M /mnt/pinned/file")
        guest.run(f"truncate --size 1T {HOLES}")
        self._read_holes(SPARE_MIB)

    def _mib(self, name: str) -> int:
        return int(re.findall(rf"{name}: +(\d+)", self._guest.read("/proc/meminfo"))[0]) // 1024

    def _read_holes(self, mib: int) -> None:
        self._guest.run(f"dd if={HOLES} of=/dev/null bs=1M skip={self._next_hole} count={mib}")
        self._next_hole += mib

    def refill(self) -> None:
        """Takes back what the last round has freed."""
        self._read_holes(self._mib("MemFree") // 2 + 1)

    def pages_reclaimed(self) -> int:
        counts = re.findall(r"pgsteal_(?:kswapd|direct) (\d+)", self._guest.read("/proc/vmstat"))
        return sum(map(int, counts))


def workloads(raw: Disk) -> dict[str, str]:
    transport, jobs = raw.transport, {"nvme": 4, "iser": 2}[raw.transport]
    return {
        f"{transport}-direct": f"--filename={raw} --direct=1 --ioengine=libaio --iodepth=128"
        f" --numjobs={jobs} --cpus_allowed=0-3 --cpus_allowed_policy=split --size=12M"
        " --offset_increment=12M --bssplit=512/20:3584/10:4k/35:9k/15:32k/15:96k/5",
        f"{transport}-buffered": f"--filename=/mnt/{transport}/file --size=16M --bsrange=4k-1M"
        " --unlink=1 --end_fsync=1",
    }


class Load:
    """Verified direct and buffered I/O, which must never fail, on a raw disk and a file system."""

    def __init__(self, link: Link) -> None:
        self.link, self.guest = link, link.target.guest
        self.pairs = [connect_nvme(link), connect_iser(link)]
        for raw, files in self.pairs:
            mount(raw, files)
        self.pressure = Pressure(self.guest)
        self.workers: list[Future[None]] = []
        self.passes: Counter[str] = Counter()
        self.injected = 0

    def verify(self, name: str, options: str) -> None:
        seed = random.getrandbits(31)
        self.guest.run(
            f"fio --thread --rw=randwrite {VERIFY} --randseed={seed} --name={name} {options}"
        )
        self.passes[name] += 1

    def expect_progress(self) -> None:
        def moved(disk: Disk) -> list[str]:
            return disk.attribute("stat").split()[2:7:4]

        for worker in self.workers:
            assert not worker.done(), worker.exception()
        for disk in itertools.chain(*self.pairs):
            before = moved(disk)
            eventually(partial(lambda disk, before: moved(disk) != before, disk, before))

    def _arm_injector(self, is_write: bool) -> None:
        field = ("data", "guard", "reftag")[self.injected % 3]
        side = ("send", "receive")[self.injected // 4 % 2]
        block = random.randrange(FIRST_BAD_BLOCK, PROBE_LENGTH // 512)
        self.link.end(side, is_write).inject(f"{field} {side} block={block} times=1")
        self.injected += 1

    def _inject_errors(self) -> None:
        # Without retries, an error on any other I/O would fail a worker.
        self.guest.write(MAX_RETRIES, 0)
        for disk, _ in self.pairs:
            good = disk.write_random(PROBE_OFFSET, PROBE_LENGTH)
            self._arm_injector(is_write=True)
            with failing_with(errno.EILSEQ):
                disk.write_random(PROBE_OFFSET, PROBE_LENGTH)
            self._arm_injector(is_write=False)
            with failing_with(errno.EILSEQ):
                disk.read(PROBE_OFFSET, PROBE_LENGTH)
            disk.expect_data(PROBE_OFFSET, good)
        self.guest.write(MAX_RETRIES, 5)

    def _reset(self, transport: str) -> None:
        with reconnecting(self.link.target):
            if transport == "nvme":
                self.guest.write(f"{self.guest.find(CONTROLLERS)[0]}/reset_controller", 1)
            else:
                drop_iser_session(self.guest)

    def run_round(self, number: int) -> None:
        meter, log = self.link.meter(), self.guest.log.watch()
        self.pressure.refill()
        self._inject_errors()
        self.expect_progress()
        # Only until the reset: the targets reuse flushed MRs without a check.
        meter.expect(sig_misuses=0)
        self._reset(("nvme", "iser")[number % 2])

        meter.expect(injected_errors=4, sig_apptag_errors=0, cq_overflows=0)
        rises = meter.rises()
        assert rises["sig_guard_errors"] + rises["sig_reftag_errors"] == 4
        assert len(log.lines("PI error found")) == 4
        assert not log.lines(f"{BLOCK_LAYER_PI_ERROR}|{TIMEOUTS}|Out of memory|allocation failure")
        assert len(log.lines()) <= MOST_LOG_LINES
        print(
            f"round {number}: {rises['sig_blocks_checked']} blocks, {len(log.lines())} log lines,"
            f" {rises['retransmitted_pkts']} of {rises['sent_pkts']} packets sent again"
        )


@pytest.mark.machine(CPUS=4, MEM="2G", APPEND=ARGUMENTS)
@pytest.mark.parametrize("engine", some_of("LOAD_ENGINES", ENGINES))
def test_bears_the_load(guest, engine):
    guest.defer(guest.unload, "rdma_rsig")
    choose(guest, "engine", engine)
    # The soak "loss" has volume on a real link.
    link = loopback(guest)
    load, meter, rounds = Load(link), link.meter(), 0
    with ExitStack() as workers:
        for raw, _ in load.pairs:
            for name, options in workloads(raw).items():
                verify = partial(load.verify, name, options)
                load.workers.append(workers.enter_context(repeating(verify)))
        load.expect_progress()
        end, reclaimed = time.monotonic() + MINUTES * 60, load.pressure.pages_reclaimed()
        while time.monotonic() < end:
            load.run_round(rounds)
            rounds += 1

    reclaimed = load.pressure.pages_reclaimed() - reclaimed
    assert reclaimed >= rounds * 256
    assert meter["sig_guard_errors"] + meter["sig_reftag_errors"] == load.injected
    print(f"{rounds} rounds, {load.injected} errors, {reclaimed} pages reclaimed")
    print(f"{meter['sig_blocks_checked']} blocks checked, in these passes: {dict(load.passes)}")
