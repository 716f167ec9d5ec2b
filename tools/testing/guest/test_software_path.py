# SPDX-License-Identifier: GPL-2.0
"""On stock rxe, the conformance module's signature cases pass on the software path."""

import pytest

from ..harness.guest import Guest
from ..lib.conformance import FALLBACK, Conformance, load
from ..lib.device import Device, Meter
from ..lib.link import loopback, with_peer

# How closely each run is watched. The groups of a run share a load of the module.
RUNS = {
    "checks,corruption,status,immediate_pi": Conformance.passes_block_for_block,
    "matrix,rsig_matrix": Conformance.passes_block_for_block,
    "formats": Conformance.passes_block_for_block,
    "refusals,rsig_refusals,format_refusals,capabilities": Conformance.passes_and_names_each_cause,
    "protection,rsig_choices,rsig_recovery,software": Conformance.passes,
}


@pytest.fixture
def rxe(guest: Guest) -> Device:
    device = loopback(guest, "rxe", "rxe0").target
    assert guest.names("/sys/class/infiniband/*") == ["rxe0"]
    return device


def cases(device: Device, *parameters: str) -> set[str]:
    complaint, run = load(device, ",".join(RUNS), "pin_rsig=1", "list=1", *parameters)
    assert not complaint
    return set(run.report.splitlines())


@pytest.mark.parametrize("groups", RUNS, ids=lambda groups: groups.split(",")[0])
def test_on_rxe(rxe, conformance, groups):
    RUNS[groups](conformance, rxe, groups, FALLBACK)


def test_conversions_between_rxes(guest, conformance):
    link = with_peer(guest, "rxe", "rxe")
    conformance.passes_block_for_block(link.target, "conversions", "peer=peer0", FALLBACK)
    assert link.target.sent_bytes() > 1 << 20


def test_rsig_at_the_far_end_agrees(guest, conformance):
    link = with_peer(guest, "rsig", "rxe")
    far = Meter(link.initiator)
    near = conformance.passes(link.target, "software_peer", "peer=peer0", FALLBACK).meter
    # Eight formats on three paths each way: one bad block is sent, and ten are received.
    far.expect(sig_guard_errors=8 * 3, sig_misuses=0, icrc_errors=0)
    near.expect(sig_guard_errors=8 * 3 * (1 + 10), sig_blocks_checked=8 * 6 * 2 * 10)


FORMATS = "T10_CRC", "T10_CSUM", "T10_XOR", "NVME_32", "NVME_64", "CRC32", "CRC32C", "CRC64"
NOT_FOR_SOFTWARE = {
    # These use ib_check_mr_status(), or the core's integrity MR.
    "status/a refused check leaves the error",
    "status/either check reports it, and clears it",
    *(f"formats/{name}: the core's check cuts values" for name in FORMATS),
    "capabilities/the core's integrity MR can be checked",
    "capabilities/the device's own MRs heed no direction",
    # These have no signature MR, and pin choices of rsig's transport.
    "rsig_choices/a QP without the right denies access",
    "rsig_choices/a QP in RESET refuses posts",
    "rsig_choices/a last SEND leaves before ERR",
    "rsig_choices/queued WRITEs leave before ERR",
    "rsig_choices/queued WRITEs leave before RESET",
    "rsig_choices/a peer cannot invalidate the next key",
    "rsig_choices/a remapped MR grants nothing",
    # These post a handover that ib_map_mr_sg_pi() has prepared.
    'refusals/post "mem.sig_type": unknown',
    'refusals/post "wire.sig_type": unknown',
    'refusals/post "access": atomic',
    'refusals/post "MR\'s type": a plain MR',
    'refusals/post "IB_QP_CREATE_INTEGRITY_EN": missing',
    'refusals/post "num_sge": 1',
    *(
        f'rsig_refusals/post "{domain}.sig.dif.{member}": {fault}'
        for domain, interval, seed in (("mem", 1024, "1"), ("wire", 2048, "0xfffe"))
        for member, fault in (
            ("bg_type", "unknown"),
            ("pi_interval", 0),
            ("pi_interval", interval),
            ("bg", seed),
        )
    ),
    'rsig_refusals/post "data list": ends inside a mem block',
    'rsig_refusals/post "data list": ends inside a wire block',
    'rsig_refusals/post "data list": no room for interleaved tuples',
    'rsig_refusals/post "protection list": a tuple short',
    'rsig_refusals/post "protection list": a byte over',
    'rsig_refusals/post "access": remote write alone',
    'rsig_refusals/post "QP\'s PD": another PD',
    'rsig_refusals/post "key": another MR\'s',
}


def test_only_these_cases_are_left_out(device):
    assert cases(device) - cases(device, "software=always") == NOT_FOR_SOFTWARE
