# SPDX-License-Identifier: GPL-2.0
"""Protected I/O while netem loses, duplicates, reorders, corrupts and delays packets both ways."""

from collections.abc import Sequence

from ..harness.guest import Guest
from ..harness.waiting import eventually
from .device import Device
from .disk import IO_OFFSET, MIB, Disk, connect
from .link import cable

_NETEM = "root netem loss 5% duplicate 2% corrupt 1% delay 1ms 1ms reorder 5%"
_SIGNS_OF_LOSS = ("retransmitted_pkts", "out_of_sequence_pkts", "duplicate_pkts")


def _damaged_packets(device: Device) -> int:
    """UDP drops those that have a checksum, and leaves the others to the ICRC."""
    return device.udp_count("InCsumErrors") + device.counters()["icrc_errors"]


def _provoke_errors(disk: Disk, count: int) -> None:
    initiator, length = disk.link.initiator, 32768
    for number in range(count):
        block = (63 + number * 21) % 64
        with initiator.corrupting("data", "send", block), disk.failing_protection():
            disk.write_random(IO_OFFSET, length)
        data = disk.write_random(IO_OFFSET, length)
        with initiator.corrupting("guard", "receive", block), disk.failing_protection():
            disk.read(IO_OFFSET, length)
        disk.expect_data(IO_OFFSET, data)


def survive_bad_network(pair: Sequence[Guest], transport: str, mebibytes: int, errors: int) -> None:
    """No data is lost, each injected error is caught, and no connection fails."""
    link = cable(pair, 1500)
    disk = connect(link, transport)
    disk.stop_retries()
    connections = [device.connections() for device in link.devices]
    meter, logs = link.meter(), {guest: guest.log.watch() for guest in pair}
    damaged = {device: _damaged_packets(device) for device in link.devices}
    for device in link.devices:
        device.tc("qdisc add", _NETEM)
        device.guest.defer(device.tc, "qdisc delete", "root")

    blocks = 0

    def both_ends_have_met_damage() -> bool:
        """netem draws once for each batch, so one pass may be spared."""
        nonlocal blocks
        blocks += disk.verify_with_fio(
            f"--name=verify --size={mebibytes}M --iodepth=8 --bssplit=512/20:4k/30:32k/30:128k/20"
        )
        return all(_damaged_packets(device) > before for device, before in damaged.items())

    eventually(both_ends_have_met_damage)
    assert blocks >= 2 * mebibytes * MIB // 512
    for device in link.devices:
        meter.at(device).expect(sig_blocks_checked=blocks, sig_guard_errors=0, sig_reftag_errors=0)
        assert device.qdisc_count("drops") >= 1
        assert all(meter.at(device)[name] >= 1 for name in _SIGNS_OF_LOSS), meter.rises()

    _provoke_errors(disk, errors)
    for device in link.devices:
        meter.at(device).expect(sig_guard_errors=errors, sig_reftag_errors=0, qp_errors=0)
        assert len(logs[device.guest].lines("PI error found")) == errors

    # A command that times out makes NVMe reconnect, and SCSI count it.
    assert [device.connections() for device in link.devices] == connections
    if transport == "iser":
        assert disk.attribute("device/iotmo_cnt") == "0x0"
