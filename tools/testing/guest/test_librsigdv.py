# SPDX-License-Identifier: GPL-2.0
"""What librsigdv itself does: the cases in user/tests."""

from ..lib.link import loopback

PROGRAM = "/usr/local/libexec/rsigdv-test"


def test_on_rsig(guest, subcases):
    device = loopback(guest).target
    for case in guest.run(PROGRAM).split():
        subcases.run(case, guest.run, f"{PROGRAM} {device} {case}")


def test_on_rxe(guest):
    device = loopback(guest, "rxe").target
    for case in "range_gives_the_best_qp", "only_rsig_has_direct_verbs":
        guest.run(f"{PROGRAM} {device} {case}")
