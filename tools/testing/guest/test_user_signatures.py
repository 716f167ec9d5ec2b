# SPDX-License-Identifier: GPL-2.0
"""A program's formats, pipelining and software path, against a bitwise reference."""

import pytest

from ..harness.guest import Guest
from ..lib.device import DYNAMIC_DEBUG
from ..lib.fixtures import on_mlx5
from ..lib.link import Link, with_peer
from ..lib.unprivileged import PROGRAM, run_group, user_link

ERRORS = "sig_guard_errors", "sig_apptag_errors", "sig_reftag_errors"
LACKING = [
    "wire.format is IB_SIG_FORMAT_NVME_64, which the device lacks",
    "wire.block_size is not among the device's block_sizes",
    "wire.meta_size is above the device's max_meta_size",
    "wire.storage_tag_bits needs IB_SIG_CAP_STORAGE_TAG",
    "copy_mask needs IB_SIG_CAP_COPY_MASK",
    "mem.check needs IB_SIG_CAP_BIT_MASKS",
]


@pytest.fixture
def link(rsig: Guest) -> Link:
    return user_link(rsig)


def test_formats(link, subcases):
    meter = link.meter()
    run_group(link, subcases, "formats")
    link.expect_sound_transport(meter)
    # The device has done the work, and not the library.
    assert all(meter.at(link.initiator)[name] >= 1 for name in ERRORS)


@pytest.mark.parametrize("loss", [0, 5])
def test_pipelining(guest, link, subcases, loss):
    for device in link.devices if loss else []:
        guest.run(f"ip link set {device.netdev} gso_max_segs 1")
        device.tc("qdisc add", f"root netem loss {loss}% seed 1")
    run_group(link, subcases, "pipelining")


@on_mlx5
def test_mlx5_refuses_by_name(guest, link):
    guest.write(DYNAMIC_DEBUG, "module rdma_rsig +p")
    guest.defer(guest.write, DYNAMIC_DEBUG, "module rdma_rsig -p")
    log = guest.log.watch()
    guest.run(PROGRAM, link.initiator, link.target, "mlx5")
    lines = log.lines("a handover's")
    assert len(lines) == len(LACKING), lines
    assert all(cause in line for cause, line in zip(LACKING, lines, strict=True)), lines


@on_mlx5
def test_software_path_on_rsig(guest, link, subcases):
    guest.write("log", "")
    guest.run("chmod 666 log")
    with link.rising(sig_blocks_checked=0, sig_blocks_generated=0):
        run_group(link, subcases, "software", VERBS_LOG_LEVEL=1, VERBS_LOG_FILE="log")
    assert "the wire is longer than max_wire_length" in guest.read("log")


def test_software_path_on_rxe(rsig, subcases):
    link = with_peer(rsig, "rxe", mtu=1500)
    meter = link.meter()
    for group in "formats", "software", "foreign":
        run_group(link, subcases, group)
    # The peer's own keys have seen its tuples.
    assert meter["sig_blocks_checked"] >= 1
    meter.expect(icrc_errors=0)
