# SPDX-License-Identifier: GPL-2.0
"""Atomics, UC, UD, multicast, SQD and growing SRQs for modules, with rsig and rxe as peers."""

from ..lib.link import with_peer


def test_between_rsigs(rsig, conformance):
    link = with_peer(rsig)
    run = conformance.passes(link.target, "atomics,unreliable,rsig_multicast", "peer=peer0")
    run.meter.expect(icrc_errors=0, malformed_pkts=0)
    assert run.meter["sent_pkts"] >= 1
    assert link.initiator.counters()["dropped_uc_messages"] == 1

    link.target.tc("qdisc add", "root netem duplicate 100%")
    conformance.passes(link.target, "atomics", "peer=peer0")
    assert link.initiator.counters()["duplicate_pkts"] >= 1


def test_with_rxe_in_both_directions(rsig, conformance):
    device = with_peer(rsig, "rxe").target
    for ends in ["peer=peer0"], ["device=peer0", "peer=rsig0"]:
        run = conformance.passes(device, "atomics,unreliable", *ends)
        run.meter.expect(icrc_errors=0, malformed_pkts=0)
        assert run.meter["rcvd_pkts"] >= 1


def test_changes(device, conformance):
    conformance.passes(device, "rsig_changes")
