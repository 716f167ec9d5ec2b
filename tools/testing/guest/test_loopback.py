# SPDX-License-Identifier: GPL-2.0
"""Two QPs of one device share their buffers, and run each other without a queue."""

from ..lib.disk import Disk, connect
from ..lib.fixtures import each_transport, on_loopback
from ..lib.trace import Event, Trace

pytestmark = on_loopback


def traced_io(disk: Disk, trace: Trace) -> tuple[int, dict[str, list[Event]]]:
    """Returns how many packets 2 MiB of protected I/O take, and their events."""
    meter = disk.link.meter()
    blocks = disk.verify_with_fio("--name=move --bs=4k --iodepth=1 --size=1M", "write")
    meter.expect(sig_blocks_checked=2 * blocks)
    disk.link.expect_no_errors(meter)
    return meter["sent_pkts"], trace.take()


@each_transport
def test_buffers_are_used_again(guest, link, transport):
    """Socket buffers that kept their pages would have 64 more blocks of those allocated."""
    trace = Trace(guest, kprobes={"skb": "__alloc_skb", "pages": "shim_alloc_packet_pages"})
    disk = connect(link, transport)
    disk.await_partition_scan()
    assert trace.take().keys() == {"skb", "pages"}

    packets, events = traced_io(disk, trace)
    assert len(events["skb"]) < packets / 8
    assert len(events["pages"]) <= 16
    disk.expect_corruption_caught()


@each_transport
def test_answers_need_no_work_item(guest, disk):
    """An I/O is seven packets in six batches, each of which would otherwise take one."""
    packets, events = traced_io(disk, Trace(guest, "workqueue/workqueue_execute_start"))
    items = [event for event in events["workqueue_execute_start"] if "[rdma_rsig]" in event["text"]]
    assert 0 < len(items) < packets * 5 / 7


def passes_to_the_worker(disk: Disk, kib: int, count: int) -> int:
    """Writes and reads `count` times each at depth 1, and counts the worker's turns."""
    disk.await_partition_scan()
    trace = Trace(disk.guest, "workqueue/workqueue_queue_work")
    disk.verify_with_fio(f"--name=move --bs={kib}k --iodepth=1 --size={count * kib}k", "write")
    return sum(event["workqueue"] == "rdma_rsig" for event in trace.take()["workqueue_queue_work"])


@each_transport
def test_protected_commands_go_to_the_worker(disk):
    """One that comes while the worker still has the turn needs no other."""
    assert passes_to_the_worker(disk, 4, 16) >= 24
    disk.expect_corruption_caught()


def test_small_plain_commands_do_not(link):
    """These are too few for a trial of gathering. With iSER, the login's posts would bring one."""
    assert passes_to_the_worker(connect(link, "nvme", pi=False), 4, 4) < 6


@each_transport
def test_long_batches_go_to_the_worker(link, transport):
    assert passes_to_the_worker(connect(link, transport, pi=False), 128, 16) >= 32
