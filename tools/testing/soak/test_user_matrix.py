# SPDX-License-Identifier: GPL-2.0
"""Every stock verbs program, from rsig to rsig and against rxe in both directions."""

import pytest

from ..lib.program_table import FAMILIES, PROGRAMS
from ..lib.programs import expect_rxe_failure, run_each, user_link

each_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.mark.parametrize(("server", "client"), [("rsig", "rsig"), ("rsig", "rxe"), ("rxe", "rsig")])
@each_family
def test_works(guest, subcases, family, server, client):
    programs = [each for each in FAMILIES[family] if each.suits(server, client)]
    run_each(subcases, user_link(guest, server, client), programs)


@each_family
def test_works_between_rxe_devices(guest, subcases, family):
    """The control: what fails here too is not rsig's fault."""
    programs = [each for each in FAMILIES[family] if each.suits("rxe")]
    run_each(subcases, user_link(guest, "rxe", "rxe"), programs)


def test_what_is_left_out_fails_between_rxe_devices(guest, subcases):
    programs = [each for each in PROGRAMS.values() if each.rxe_failure]
    run_each(subcases, user_link(guest, "rxe", "rxe"), programs, expect_rxe_failure)
