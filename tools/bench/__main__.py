# SPDX-License-Identifier: GPL-2.0
"""Runs a group that needs guests, and prints its samples for report.py."""

import argparse
import json
import os
from pathlib import Path

from testing.harness.machine import VirtualMachine

from . import congestion, cost, growth, memory, perftest, responses, storage


def settings_of(group: str) -> tuple[int, dict[str, str]]:
    """Returns the number of guests, and their settings."""
    if group == "growth":
        return 1, {"MODULES": str(Path(__file__).with_name("growth_module"))}
    if group in ("cost", "rust-host", "congestion", "perftest-cost", *responses.GROUPS):
        return 1, {"ICOUNT": "1", "CPUS": "1", "APPEND": "nvme_core.multipath=0"}
    if group == "memory":
        return 2, {}
    if group == "perftest":
        return 1, {}
    if not storage.GROUPS[group].two_guests:
        return 1, {}
    # Two guests get as many CPUs together as one has alone.
    settings = {"CPUS": os.environ.get("CPUS") or "1"}
    # rxe's connections fail under loss, which can trip a warning of its own.
    return 2, settings | ({"TOLERATE": "rxe_completer"} if storage.GROUPS[group].loss else {})


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("group")
    parser.add_argument("folder", type=Path)
    for name in "--rounds", "--seconds":
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--baseline", type=Path, help="another rdma_rsig.ko, as a peer for fio")
    args = parser.parse_args()

    machine = VirtualMachine(args.folder, args.seconds, *settings_of(args.group))
    try:
        machine.begin(f"bench:{args.group}")
        if args.group == "growth":
            results = growth.measure(machine.guests[0], args.rounds)
        elif args.group == "cost":
            results = cost.measure(machine, args.rounds)
        elif args.group == "rust-host":
            results = cost.measure_rust_host(machine, args.rounds)
        elif args.group == "congestion":
            results = congestion.measure(machine, args.rounds)
        elif args.group == "memory":
            results = memory.measure(machine.guests)
        elif args.group in responses.GROUPS:
            results = responses.measure(machine.guests[0], args.group, args.rounds)
        elif args.group in perftest.GROUPS:
            results = perftest.measure(machine, perftest.GROUPS[args.group], args.rounds)
        else:
            group = storage.GROUPS[args.group]
            results = storage.measure(machine, group, args.rounds, args.baseline)
        for result in results:
            print(json.dumps(result._asdict()), flush=True)
        machine.tidy()
    except Exception as error:
        error.add_note(machine.diagnose())
        raise
    finally:
        machine.stop()
        for image in machine.folder.rglob("nvme-ns*.img"):
            image.unlink()


main()
