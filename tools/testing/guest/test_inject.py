# SPDX-License-Identifier: GPL-2.0
"""The error injector, and what the counters, tracepoints and rdma(8) show of it."""

import errno
import itertools
import re

import pytest

from ..harness.waiting import eventually
from ..lib.device import Device, Meter
from ..lib.disk import IO_OFFSET, Disk, Medium, connect, failing_with
from ..lib.fixtures import on_loopback, with_fresh_module
from ..lib.medium import stored
from ..lib.trace import Trace

BLOCKS = 16
LENGTH, LBA = BLOCKS * 512, IO_OFFSET // 512


@pytest.fixture
def data(disk: Disk) -> bytes:
    """What the disk has at IO_OFFSET."""
    disk.stop_retries()
    return disk.expect_protected_io(IO_OFFSET, LENGTH)


def read_fails(disk: Disk) -> bool:
    try:
        disk.read(IO_OFFSET, LENGTH)
    except OSError as error:
        assert error.errno == errno.EILSEQ
        return True
    return False


def drop_packet(device: Device, which: int | str) -> None:
    device.guest.write(f"{device.debugfs}/drop_packet", which)


def test_both_are_off_by_default(guest, link, data):
    for device in link.devices:
        assert device.rule == "off"
        assert guest.read(f"{device.debugfs}/drop_packet") == "0"
        assert device.counters()["injected_drops"] == 0


def test_ordinary_spellings_work(device):
    device.inject("  Times=3   RECEIVE RefTag  block=7 ")
    assert device.rule == "reftag receive block=7 times=3"
    device.inject(b"guard send rate=10")
    assert device.rule == "guard send rate=10"
    device.inject("OFF")
    assert device.rule == "off"


@with_fresh_module
def test_bad_input_changes_nothing(guest, device):
    device.inject("data send block=9")
    log = guest.log.watch()
    settings = ("block=1 rate=2", "rate=0", "times=0", "block=-1", "size=1", "block=4294967296")
    for text in (
        *("", "data", "send", "data sideways", "data guard send"),
        *(f"data send {setting}" for setting in settings),
        b"data send \xff\n",
        "x".rjust(100),
    ):
        with failing_with(errno.EINVAL):
            device.inject(text)
    with failing_with(errno.EMSGSIZE):
        device.inject("x".rjust(5000))
    assert log.lines("corrupt: name a side")
    assert device.rule == "data send block=9"

    for text in "-1", "soon":
        with failing_with(errno.EINVAL):
            drop_packet(device, text)
    assert guest.read(f"{device.debugfs}/drop_packet") == "0"


def expect_hit(disk: Disk, data: bytes, trace: Trace, field: str, side: str, block: int) -> None:
    """One read fails there, and the trace has both values."""
    link, kind = disk.link, {"data": "guard"}.get(field, field)
    device, meter = link.end(side, is_write=False), link.meter()
    trace.take()
    device.inject(f"{field} {side} block={block} times=1")
    assert read_fails(disk)
    assert device.rule == "off"
    # The damage is where the ICRC cannot see it.
    meter.expect(injected_errors=1, icrc_errors=0, **{f"sig_{kind}_errors": 1})

    events = trace.take()
    (error,) = events["rsig_sig_error"]
    number = "0x[0-9a-f]+"
    assert re.fullmatch(
        f"{link.initiator} key={number} type={kind} offset={block * 520}"
        f" expected={number} actual={number}",
        error["text"],
    )
    expected, actual = int(error["expected"], 16), int(error["actual"], 16)
    assert actual != expected if field == "data" else actual == expected ^ 1
    assert field != "reftag" or expected == LBA + block
    (handover,) = (each for each in events["rsig_handover"] if each["key"] == error["key"])
    assert (handover["wire_interval"], handover["wire_ref_tag"]) == ("512", hex(LBA))
    disk.expect_data(IO_OFFSET, data)


def test_each_field_is_hit(guest, disk, data, subcases):
    trace = Trace(guest, "rsig")
    places = ("send", 0), ("receive", 7), ("send", 15)
    for field, (side, block) in itertools.product(("data", "guard", "reftag"), places):
        subcases.run(f"{field} {side} {block}", expect_hit, disk, data, trace, field, side, block)


@pytest.mark.parametrize("side", ["send", "receive"])
def test_app_tag_is_hit(link, disk, side):
    """No stock ULP checks this field, so the flipped bit shows on the medium."""
    device = link.end(side, is_write=True)
    with device.corrupting("apptag", side, 2), link.rising(sig_apptag_errors=0):
        disk.write_random(IO_OFFSET, LENGTH)
    assert [block.apptag for block in stored(disk, LBA, 4)] == [0, 0, 1, 0]


def test_block_beyond_the_transfer_is_not_hit(link, disk, data):
    meter = link.meter()
    with link.target.injecting(f"data send block={BLOCKS}"):
        disk.expect_data(IO_OFFSET, data)
    link.expect_no_errors(meter)


def test_times_counts_down(link, disk, data):
    with link.rising(injected_errors=2, sig_guard_errors=2):
        link.initiator.inject("guard receive times=2")
        assert read_fails(disk)
        assert link.initiator.rule == "guard receive block=0 times=1"
        assert [read_fails(disk), read_fails(disk)] == [True, False]


def test_rate_hits_every_nth_block(link, disk, data):
    with (
        link.rising(injected_errors=2, sig_guard_errors=2),
        link.target.injecting(f"data send rate={3 * BLOCKS}"),
    ):
        assert [read_fails(disk) for _ in range(6)] == [False, False, True] * 2


def test_icrc_catches_damage_below_the_engine(link):
    """This is what gives "icrc_errors stays 0" on a veth its meaning."""
    disk = connect(link, "nvme")
    data, meter = disk.write_random(), Meter(link.initiator)
    # Every third buffer that starts with the first or a middle packet of a WRITE. A veth leaves the
    # UDP checksum unchecked, so nothing else finds this.
    match = "u32 match ip dport 4791 0xffff match u8 0x06 0xfe at 28"
    damage = "action pass random determ pipe 3 action pedit munge offset 200 u8 invert"
    link.initiator.tc("qdisc add", "ingress")
    link.initiator.tc("filter add", f"ingress protocol ip {match} {damage}")

    def has_dropped_some() -> bool:
        disk.expect_data(IO_OFFSET, data)
        return meter["icrc_errors"] >= 3

    eventually(has_dropped_some)
    link.initiator.tc("qdisc delete", "ingress")
    meter.expect(sig_guard_errors=0, sig_reftag_errors=0, qp_errors=0)


@on_loopback
def test_each_dropped_packet_is_repaired(guest, link, disk, data):
    """One device sends all: the command, its ACK, and the data as three packets."""
    trace, meter = Trace(guest, "rsig/rsig_retransmit"), link.meter()
    for nth in range(1, 7):
        drop_packet(link.target, nth)
        disk.expect_data(IO_OFFSET, data)
        meter.expect(injected_drops=nth)
    disk.expect_blocks_protected(meter, 6 * BLOCKS)
    assert meter["retransmitted_pkts"] >= 3
    events = trace.take()["rsig_retransmit"]
    assert events
    assert all(re.fullmatch(r"rsig0 qpn=0x[0-9a-f]+ psn=\d+", each["text"]) for each in events)


@on_loopback
def test_lost_ack_does_not_lose_a_key(link):
    """This command's SEND gathers from the key that its response invalidates.

    If the ACK is the packet that is lost, the SEND still needs that key.
    """
    disk = connect(link, "iser", "--immediate-data", medium=Medium("file"), pi=False)
    with link.rising(injected_drops=8, qp_errors=0):
        for nth in range(1, 9):
            drop_packet(link.target, nth)
            data = disk.write_random(IO_OFFSET, 16384)
    disk.expect_data(IO_OFFSET, data)


def test_rdma_lists_the_resources(guest, link, disk):
    qps, cqs, mrs = (guest.run("rdma resource show", kind) for kind in ("qp", "cq", "mr"))
    for device in link.devices:
        assert f"{device}/1 lqpn 1 type GSI state RTS" in qps
        assert len(re.findall(f"{device}/1 .*type RC state RTS", qps)) == len(device.connections())
        assert re.search(rf"dev {device} cqn \d+ cqe [1-9]", cqs)
        assert mrs.count(f"dev {device} mrn ") >= 128
