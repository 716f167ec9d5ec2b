# SPDX-License-Identifier: GPL-2.0
"""Whom the table of quirks reaches, its counters and its switch."""

from ..lib.conformance import fails
from ..lib.device import PARAMETERS, choose
from ..lib.fixtures import each_engine, on_mlx5, with_fresh_module
from ..lib.trace import Trace


@with_fresh_module
@each_engine
def test_each_ulp_gets_its_own(guest, device, conformance, engine):
    assert guest.read(f"{PARAMETERS}/quirks") == "on"
    trace = Trace(guest, "rsig/rsig_sig_error")
    conformance.passes(device, "rsig_quirks").meter.expect(
        quirk_type1_tags=4,
        quirk_error_offsets=7,
        quirk_unused_lists=1,
        # mlx5 also refuses an unchecked MR.
        quirk_flushed_handovers=1 + (engine == "mlx5"),
        sig_misuses=1,
    )
    # Each of five owners had a bad middle block, of ten, on each of six paths.
    assert [each["offset"] for each in trace.take()["rsig_sig_error"]].count(str(5 * 520)) == 30


@on_mlx5
def test_switch_shows_a_card(guest, device):
    choose(guest, "quirks", "Off")
    run = fails("Input/output error", device, "rsig_quirks", "pin_rsig=1")
    assert [*run.before_each("not ok")] == [
        "ib_iser: error offsets",
        "ib_isert: error offsets",
        "ib_isert: a failed QP",
        "nvme_rdma: generated tags",
        "nvmet_rdma: generated tags",
        "ib_isert: an unchecked MR",
        "ib_isert: an unused list",
    ]
    run.meter.expect(
        quirk_type1_tags=0, quirk_error_offsets=0, quirk_unused_lists=0, quirk_flushed_handovers=0
    )
