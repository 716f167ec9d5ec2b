# SPDX-License-Identifier: GPL-2.0
"""rsig passes the conformance module, and a faulty device does not."""

import re

import pytest

from ..harness.foreign_results import from_ktap
from ..harness.guest import SCRATCH, SOURCE
from ..lib.conformance import CHECKS, MODULE, fails, load
from ..lib.device import reload_rsig
from ..lib.leaks import KMEMLEAK
from ..lib.link import loopback


@pytest.mark.parametrize("group", CHECKS)
def test_group(device, conformance, group):
    conformance.passes_on_any_engine(device, group)


def test_log_names_the_path_of_the_cpu(guest):
    """The load's check has passed, so the other cases run on that path."""
    flags, path = set(guest.read("/proc/cpuinfo").split()), "the kernel's library"
    if not guest.exists(KMEMLEAK):
        if {"avx2", "pclmulqdq"} <= flags:
            path = "wide AVX2" if "vpclmulqdq" in flags else "AVX2"
        if {"avx512bw", "gfni"} <= flags:
            path = f"(AVX-512|{path})"
    log = guest.log.watch()
    reload_rsig(guest)
    assert log.lines(f"^rdma_rsig: guards are computed by {path}$")


def test_the_library_conforms_too(guest, conformance):
    log = guest.log.watch()
    reload_rsig(guest, "guards=Library")
    assert log.lines("^rdma_rsig: guards are computed by the kernel's library$")
    conformance.passes_block_for_block(loopback(guest).target, "checks,corruption")


def test_one_flipped_bit_fails_one_case(device):
    with device.corrupting("guard", "receive", 0):
        run = fails("Input/output error", device, "status")
    (said,) = run.before_each("not ok").values()
    assert re.search(f"^{MODULE}:   # .*got.field is 0 ", said, re.M)


def test_wrong_bytes_leave_pairs_uncovered(device):
    with device.injecting("data send"):
        run = fails("Input/output error", device, "matrix")
    assert run.lines(f"^{MODULE}:   # .*the wire: byte 0 ")
    assert "every feasible pair has passed" in run.before_each("not ok")


def test_bad_parameters_are_refused(device):
    fails("no RDMA device is named none", device, "queues", "device=none")
    fails("the port lacks the GID", device, "queues", "gid_index=1000")
    fails("rsig_choices is unknown, or needs pin_rsig=1", device, "rsig_choices")
    fails("no case of these groups has that name", device, "queues", "case=none")
    fails("software must be fallback or always", device, "queues", "software=1")


def test_module_lists_its_cases_and_runs_one(device):
    complaint, listing = load(device, "regions,transport", "list=1")
    assert not complaint
    assert listing.meter["sent_pkts"] == 0
    names = [line.split("/", 1) for line in listing.report.splitlines()]
    assert [name for group, name in names if group == "transport"] == [
        *load(device, "transport")[1].before_each("ok")
    ]

    group, name = names[-2]
    typed = re.sub(r"\W", "_", name).upper()
    complaint, run = load(device, "regions,transport", f"case={typed}")
    assert not complaint
    assert from_ktap(run.report) == [(group, "ok")]
    assert from_ktap(run.report, "  ") == [(name, "ok")]


def test_the_command_tests_another_driver(guest):
    """All of tools/conformance.sh but its build, which a guest is too slow for.

    Like a card and unlike rsig, rxe needs the right MAC address. It has no signatures.
    """
    guest.unload("rdma_rsig")
    for module in "rdma_rsig", MODULE:
        guest.make_folders(module)
        guest.symlink(guest.run("modinfo --filename", module), f"{module}/{module}.ko")
    loopback(guest, "rxe", "rxe0")
    command = f"env OUT={SCRATCH} {SOURCE}/tools/conformance.sh --no-build rxe0"
    guest.fails("rxe0 has no active port 2", command, "port=2")

    report = guest.run(command, "groups=regions,status")
    assert report.startswith("KTAP version 1\n1..2\n")
    assert from_ktap(report) == [("regions", "ok"), ("status # SKIP", "skip")]
    assert "a plain MR joins scattered pages\n" in report
    assert not guest.has_module("rdma_rsig") and not guest.has_module(MODULE)
