# SPDX-License-Identifier: GPL-2.0
"""What each engine offers, and any format to any other across a veth that loses packets."""

import pytest

from ..harness.guest import Guest
from ..lib.conformance import ALWAYS, FALLBACK
from ..lib.device import Meter, SoftwarePath, rising
from ..lib.fixtures import each_engine, on_mlx5
from ..lib.link import Link, loopback, with_peer

OFFERS = {
    "soft": "formats 0x1fe, block sizes 0x1f, features 0xf, metadata up to 256",
    "mlx5": "formats 0x6, block sizes 0x1b, features 0x0, metadata up to 0",
}


@pytest.fixture
def lossy(rsig: Guest) -> Link:
    link = with_peer(rsig)
    for device in link.devices:
        device.tc("qdisc add", "root netem loss 4% duplicate 2%")
    return link


def expect_loss_at_both_ends(link: Link, meter: Meter) -> None:
    for device in link.devices:
        rises = meter.at(device).rises()
        assert rises["retransmitted_pkts"] and rises["duplicate_pkts"], rises
    link.expect_sound_transport(meter)


@each_engine
def test_fallback_leaves_the_engine_its_work(guest, device, conformance, engine):
    meter = Meter(device)
    with rising(SoftwarePath(guest), sig_blocks_checked=0, sig_blocks_generated=0):
        run = conformance.passes(device, "remote_pi", FALLBACK)
    assert run.capabilities() == OFFERS[engine]
    assert meter["sig_guard_errors"] >= 1


def test_rxe_offers_nothing_unasked(guest, conformance):
    run = conformance.passes(loopback(guest, "rxe", "rxe0").target, "capabilities")
    assert run.capabilities() == "formats 0x0, block sizes 0x0, features 0x0, metadata up to 0"


def test_bad_formats_are_refused_by_name(device, conformance):
    conformance.passes_and_names_each_cause(device, "format_refusals")


@each_engine
def test_conversions_survive_loss(lossy, conformance):
    meter = lossy.meter()
    conformance.passes_block_for_block(lossy.target, "conversions", "peer=peer0")
    expect_loss_at_both_ends(lossy, meter)
    meter.expect(sig_misuses=0)


@on_mlx5
def test_software_gives_mlx5_every_format(lossy, conformance):
    meter = lossy.meter()
    run = conformance.passes_block_for_block(lossy.target, "conversions", "peer=peer0", ALWAYS)
    assert run.capabilities().startswith("formats 0x1fe, ")
    expect_loss_at_both_ends(lossy, meter)
    conformance.passes(lossy.target, "software", ALWAYS)
    meter.expect(sig_blocks_checked=0, sig_blocks_generated=0, sig_misuses=0)
