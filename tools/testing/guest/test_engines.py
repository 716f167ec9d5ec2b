# SPDX-License-Identifier: GPL-2.0
"""The choice of an engine, conformance on mlx5, and the rules on which the engines differ."""

import errno
import re

import pytest

from ..lib.conformance import CHECKS, Run, fails
from ..lib.device import PARAMETERS, choose, reload_rsig
from ..lib.disk import failing_with
from ..lib.fixtures import on_mlx5, with_fresh_module
from ..lib.link import loopback

PARAMETER = f"{PARAMETERS}/engine"
COMPLAINT = "^rdma_rsig: engine must be one of: soft mlx5$"
RULE_LINE = "rdma_rsig: rsig0: a consumer breaks a rule of mlx5:"

# Each case of the group rsig_misuse that breaks a rule: the rule, and how it fails on mlx5.
MISUSES = {
    "a valid MR can be registered again": (
        "invalidate the key before the next handover",
        'completed with "memory bind operation error"',
    ),
    "an error outlives its key": ("check the status before changing the key", "got.field is 0 "),
    "an unchecked error outlives reuse": (
        "check the status before the next handover",
        r"ib_post_send\(.*\) is -22 ",
    ),
    "an unused protection list is ignored": (
        "map no protection list for memory without tuples",
        r"ib_post_send\(.*\) is -22 ",
    ),
    "a second error is reported": (
        "expect one error report for each handover",
        "bad is 0 .*with the second transfer",
    ),
    "handovers can fill the send queue": (
        "leave send-queue room for scattered handovers",
        r"ib_post_send\(.*\) is -12 .*with 15 handovers of many entries",
    ),
    "a handover overtakes a waiting SEND": (
        "give the peer a key only after its handover",
        'completed with "remote access error".*WRITE',
    ),
    "the request chooses the key": (
        "post a handover with the MR's own key",
        'completed with "local protection error"',
    ),
}


def expect_each_rule_named(run: Run, result: str) -> None:
    said = run.before_each(result)
    for case, (rule, _) in MISUSES.items():
        assert f"{RULE_LINE} {rule}\n" in said[case]
    assert len(run.lines(f"^{RULE_LINE}")) == len(MISUSES)


def test_loading_refuses_another_engine(guest):
    guest.unload("rdma_rsig")
    log = guest.log.watch()
    guest.fails("Invalid argument", "modprobe rdma_rsig engine=mlx4")
    assert log.lines(COMPLAINT)
    assert not guest.has_module("rdma_rsig")
    assert re.search("engine:.*soft.*mlx5", guest.run("modinfo --field parm rdma_rsig"))


@pytest.mark.parametrize(
    ("parameters", "engine"), [((), "soft"), (("engine=mlx5",), "mlx5")], ids=["default", "mlx5"]
)
def test_loading_chooses_the_engine(guest, parameters, engine):
    reload_rsig(guest, *parameters)
    assert guest.read(PARAMETER) == loopback(guest).target.engine == engine


def test_link_keeps_the_engine_that_it_was_added_with(guest, device):
    choose(guest, "engine", "mlx5")
    other = loopback(guest, name="rsig1").target
    assert device.engine == "soft"
    choose(guest, "engine", "soft")
    assert other.engine == "mlx5"


def test_case_and_newlines_are_ignored(rsig):
    for text, engine in (b"MLX5\n", "mlx5"), (b"Soft", "soft"):
        rsig.write(PARAMETER, text)
        assert rsig.read(PARAMETER) == engine


@with_fresh_module
@on_mlx5
def test_writing_refuses_another_engine(rsig):
    values = b"mlx", b"mlx55", b"soft mlx5", b"\n", b"\xff"
    log = rsig.log.watch()
    for value in values:
        with failing_with(errno.EINVAL):
            rsig.write(PARAMETER, value)
    assert len(log.lines(COMPLAINT)) == len(values)
    assert rsig.read(PARAMETER) == "mlx5"


@with_fresh_module
def test_soft_forgives_and_counts_each_misuse_and_names_it_once(device, conformance):
    for is_first in True, False:
        run = conformance.passes(device, "rsig_misuse")
        # The unchecked error is checked in the end, under a later key.
        run.meter.expect(sig_misuses=len(MISUSES) + 1, qp_errors=0)
        if is_first:
            expect_each_rule_named(run, "ok")
        else:
            assert not run.lines(f"^{RULE_LINE}")


@with_fresh_module
@on_mlx5
def test_mlx5_fails_counts_and_names_each_misuse(device):
    run = fails("Input/output error", device, "rsig_misuse", "pin_rsig=1")
    expect_each_rule_named(run, "not ok")
    failures = run.before_each("not ok")
    assert failures.keys() == MISUSES.keys()
    for case, (_, symptom) in MISUSES.items():
        assert re.search(symptom, failures[case], re.S)
    run.meter.expect(sig_misuses=len(MISUSES))


@on_mlx5
@pytest.mark.parametrize("group", CHECKS)
def test_group(device, conformance, group):
    assert device.engine == "mlx5"
    conformance.passes_on_any_engine(device, group)
