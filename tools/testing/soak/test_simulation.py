# SPDX-License-Identifier: GPL-2.0
"""The tests of roce's simulated network, on many more schedules."""

from ..harness.host import CHECKOUT
from ..harness.settings import number
from ..lib.cargo import cargo_test

VARIABLES = (
    f"ROCE_SEEDS={number('ROCE_SEEDS', 100000)}",
    f"ROCE_FIRST_SEED={number('ROCE_FIRST_SEED', 0, least=0)}",
)


def test_schedules(host, subcases):
    tests = [subcases.chosen] if subcases.chosen else ["simulation::", "counting::", "protected::"]
    options = "--profile=soak", "--test=roce", "--", "--show-output", *tests
    output = cargo_test(host, subcases, CHECKOUT / "rust/roce", *options, variables=VARIABLES)
    print(output.partition("successes:")[2].partition("successes:")[0].strip())
