# SPDX-License-Identifier: GPL-2.0
"""A target that posts its good response early never gets it to the host for a bad block."""

import pytest

from ..harness.guest import Guest
from ..lib.fixtures import on_mlx5
from ..lib.link import Link, veth
from ..lib.pipeline import run_cases, run_load

NETEM = "root netem loss 4% duplicate 2% corrupt 1% delay 200us 200us reorder 5%"
IOS, BLOCKS = 300, 8
SIGNATURE_ERRORS = ("sig_guard_errors", "sig_apptag_errors", "sig_reftag_errors")


@pytest.fixture
def link(rsig: Guest) -> Link:
    """Each transfer has several packets."""
    return veth(rsig, mtu=1500)


def test_stops(link, subcases):
    meter = link.meter()
    run_cases(link, "stops", subcases)
    # Four cases change memory behind a response. In one, that is a handover's second bad
    # block, which mlx5 would not report.
    meter.expect(qp_errors=4, sig_misuses=1, icrc_errors=0)


@on_mlx5
def test_mlx5_has_none(link, subcases):
    run_cases(link, "unsupported", subcases)


def test_rxe_has_none(guest, subcases):
    run_cases(veth(guest, provider="rxe"), "unsupported", subcases)


def run_with_errors(link: Link, depth: int, method: str = "pipelined") -> dict[str, int]:
    """Both ends plant bad blocks, and the injector damages some that the target receives.

    The module tells bad I/Os by comparing memory, and so without the device's help.
    """
    meter = link.meter()
    with link.target.injecting("data receive rate=101"):
        tally = run_load(link, ios=IOS, blocks=BLOCKS, damaged=10, depth=depth, method=method)
    tally["bad"] = tally["bad_reads"] + tally["bad_writes"]
    assert min(tally["bad_reads"], tally["bad_writes"]) >= 1
    assert tally["planted"] < tally["bad"] < IOS / 2
    assert tally["misjudged"] == 0

    rises = meter.at(link.target).rises()
    assert rises["sig_blocks_checked"] == IOS * BLOCKS
    assert all(rises[name] for name in SIGNATURE_ERRORS)
    assert tally["bad"] - tally["planted"] <= rises["injected_errors"]
    meter.expect(qp_errors=0, sig_pipeline_stops=tally["stops"])
    return tally


def expect_truth(tally: dict[str, int]) -> None:
    assert (tally["lies"], tally["misanswered"], tally["needless_stops"]) == (0, 0, 0)
    assert 1 <= tally["stops"] <= tally["bad"]


def answers_truly(link: Link, depth: int) -> None:
    tally = run_with_errors(link, depth=depth)
    expect_truth(tally)
    # A command and its response, and a second response for a bad one.
    assert tally["completions"] == 2 * IOS + tally["bad"]


def answers_truly_under_loss(link: Link) -> None:
    meter = link.meter()
    for device in link.devices:
        device.tc("qdisc add", NETEM)
    expect_truth(run_with_errors(link, depth=16))
    for device in link.devices:
        assert device.qdisc_count("drops") >= 1
        assert meter.at(device)["retransmitted_pkts"] >= 1


def same_target_lies_on_an_ordinary_qp(link: Link) -> None:
    tally = run_with_errors(link, depth=16, method="unguarded")
    assert (tally["lies"], tally["stops"]) == (tally["bad"], 0)


def waiting_takes_one_more_completion(link: Link) -> None:
    tally = run_with_errors(link, depth=16, method="waiting")
    assert (tally["lies"], tally["misanswered"], tally["stops"]) == (0, 0, 0)
    assert tally["completions"] == 3 * IOS


def test_load(link, subcases):
    for depth in 1, 16:
        subcases.run(f"answers truly at depth {depth}", answers_truly, link, depth)
    for step in (
        same_target_lies_on_an_ordinary_qp,
        waiting_takes_one_more_completion,
        answers_truly_under_loss,
    ):
        subcases.run(step.__name__, step, link)
