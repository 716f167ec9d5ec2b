# SPDX-License-Identifier: GPL-2.0
"""Immediate data and SRQs through the C API: on both engines, and across a link to rxe."""

import pytest

from ..harness.guest import Guest
from ..lib.conformance import Conformance, Run, fails
from ..lib.fixtures import each_engine
from ..lib.link import Link, with_peer

# As many as the immediate group provokes: 12 flawed writes, and 4 to a revoked key.
BAD_KEYS = 16


@pytest.fixture
def to_rxe(rsig: Guest) -> Link:
    return with_peer(rsig, "rxe")


def expect_each_bad_key_counted(run: Run) -> None:
    run.meter.expect(remote_access_errors=BAD_KEYS, malformed_pkts=0)
    assert run.meter["sent_rnr_naks"] >= 1


def receive_from_the_peer(link: Link, conformance: Conformance) -> Run:
    run = conformance.passes(link.target, "immediate", "device=peer0", "peer=rsig0")
    expect_each_bad_key_counted(run)
    run.meter.expect(icrc_errors=0)
    return run


@each_engine
def test_counts_each_bad_key(device, conformance):
    expect_each_bad_key_counted(conformance.passes(device, "immediate"))


@each_engine
def test_protects_block_for_block(device, conformance):
    conformance.passes_block_for_block(device, "immediate_pi").meter.expect(sig_misuses=0)


@each_engine
def test_srqs(device, conformance):
    conformance.passes(device, "srq,rsig_srq,rsig_srq_limits")


def test_sends_to_rxe(to_rxe, conformance):
    meter = conformance.passes(to_rxe.target, "immediate", "peer=peer0").meter
    meter.expect(remote_access_errors=0, malformed_pkts=0, icrc_errors=0)
    assert meter["rcvd_rnr_naks"] >= 1


def test_receives_from_rxe(to_rxe, conformance):
    receive_from_the_peer(to_rxe, conformance)


def test_protects_block_for_block_with_rxe(to_rxe, conformance):
    run = conformance.passes_block_for_block(to_rxe.target, "immediate_pi", "peer=peer0")
    run.meter.expect(sig_misuses=0)


def test_rxe_agrees_on_srqs(to_rxe, conformance):
    conformance.passes(to_rxe.initiator, "srq")


def test_only_some_groups_take_a_peer(to_rxe):
    fails("group queues takes no peer", to_rxe.target, "queues", "peer=peer0")
    fails("no RDMA device is named none", to_rxe.target, "immediate", "peer=none")


def test_duplicates_take_no_second_receive(rsig, conformance):
    link = with_peer(rsig)
    link.initiator.tc("qdisc add", "root netem duplicate 100%")
    assert receive_from_the_peer(link, conformance).meter["duplicate_pkts"] >= 1
