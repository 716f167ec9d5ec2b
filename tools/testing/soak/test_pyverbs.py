# SPDX-License-Identifier: GPL-2.0
"""rdma-core's own tests: rsig passes all that rxe passes, but for on-demand paging."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from ..harness.guest import SOURCE, Guest
from ..harness.settings import number
from ..harness.subcases import Subcase
from ..lib.link import TARGET_ADDRESS, ends_in, veth_commands
from ..lib.programs import load_user_verbs

SUITE = "/rsig/rdma-core/tests"
# A missing feature makes its tests skip, so those that must pass are named.
_LINES = Path(__file__).with_name("pyverbs-passes.txt").read_text().splitlines()
PINNED = [line for line in _LINES if not line.startswith("#")]


class Outcome(NamedTuple):
    result: str
    text: str


def run_suite(guest: Guest, provider: str, folder: Path, *names: str) -> dict[str, Outcome]:
    """The suite connects QPs of one device. The outcomes stay in the case's folder."""
    load_user_verbs(guest)
    device, _ = ends = ends_in(guest, provider)
    address = f"address add {TARGET_ADDRESS}/24 dev {device.netdev}"
    guest.batch("ip", *veth_commands(guest, ends, mtu=1500), address)
    device.add()
    device.await_ready()

    with device.leaking_nothing():
        program = f"python3 -P {SOURCE}/tools/testing/agent/pyverbs_suite.py"
        output = guest.run(program, SUITE, device.name, *names)
        (folder / "outcomes.jsonl").write_text(f"{output}\n")
    return {name: Outcome(*rest) for name, *rest in map(json.loads, output.splitlines())}


def test_rsig_passes(guest, subcases, folder):
    """The tests that are not pinned may skip, but not fail."""
    chosen = [*filter(subcases.includes, PINNED)] if subcases.chosen else []
    outcomes = dict.fromkeys(PINNED, Outcome("not ok", "the suite has no such test"))
    outcomes |= run_suite(guest, "rsig", folder, *chosen)
    judged = {
        name: outcome
        for name, outcome in outcomes.items()
        if subcases.includes(name) and (name in PINNED or outcome.result != "skip")
    }
    subcases.add(
        [Subcase(name, outcome.result) for name, outcome in judged.items()],
        "\n".join(f"{name}: {text}" for name, (result, text) in judged.items() if result != "ok"),
    )


@pytest.mark.wanted(number("PYVERBS_RXE", 0, least=0))
def test_pinned_are_what_rxe_passes(guest, folder):
    outcomes = run_suite(guest, "rxe", folder)
    passes = {name for name, outcome in outcomes.items() if outcome.result == "ok"}
    assert {name for name in passes if not name.startswith("test_odp.")} == set(PINNED)
