# SPDX-License-Identifier: GPL-2.0
"""The sample in samples/c, which writes 8 blocks and reads them twice."""

from ..lib.device import Device, rising
from ..lib.link import loopback

SAMPLE = "ib_sig_sample"


def expect_refusal(device: Device, message: str, *parameters: str) -> None:
    with device.leaking_nothing():
        device.guest.fails(message, f"modprobe {SAMPLE} device={device}", *parameters)


def test_protects_its_blocks_and_names_the_bad_one(guest, device):
    log = guest.log.watch()
    counts = {"sig_blocks_generated": 8, "sig_blocks_checked": 16, "sig_guard_errors": 1}
    with device.leaking_nothing(), rising(device, **counts, sig_reftag_errors=0, qp_errors=0):
        guest.run(f"modprobe {SAMPLE} device={device}")
        guest.unload(SAMPLE)
    assert log.lines("8 blocks written and read back intact")
    assert log.lines("bad guard in block 5: ")


def test_fails_if_the_wire_corrupts_a_block(guest, device):
    log = guest.log.watch()
    with device.corrupting("reftag", "send", 2), rising(device, sig_reftag_errors=1):
        expect_refusal(device, "could not insert")
    assert log.lines(f"failed on {device}: -EILSEQ")


def test_refuses_an_unknown_device_or_port(device):
    expect_refusal(device, "No such device", "device=none")
    expect_refusal(device, "Invalid argument", "port=2")


def test_refuses_a_device_without_signatures(guest):
    expect_refusal(loopback(guest, "rxe").target, "Operation not supported")
