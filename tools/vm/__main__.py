# SPDX-License-Identifier: GPL-2.0
"""Runs the guests until all have succeeded, one has failed, or time is up."""

import argparse
import shutil
import sys
import time
from contextlib import ExitStack

from .guest import Guest, GuestError
from .machine import SHARED, Machine

POLL_SECONDS = 0.05


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="vm", description=__doc__)
    parser.add_argument("--nodes", type=int, choices=(1, 2), required=True)
    for name in ("--cpus", "--memory-mib", "--timeout", "--icount"):
        parser.add_argument(name, type=int, required=True)
    for name in ("--accelerator", "--gdb", "--append", "--tolerate"):
        parser.add_argument(name, required=True)
    return parser.parse_args()


def supervise(guests: list[Guest], timeout: int) -> None:
    """A guest whose script has succeeded stays up, since it may serve the other."""
    deadline = time.monotonic() + timeout
    while unfinished := [guest for guest in guests if not guest.poll()]:
        if time.monotonic() > deadline:
            raise unfinished[0].error(f"timed out after {timeout} s")
        time.sleep(POLL_SECONDS)


def main() -> None:
    args = parse_arguments()
    nodes: list[int | None] = [None]
    if args.nodes == 2:
        nodes = [1, 2]
        # An earlier run's files would pass for the other node's signals.
        shutil.rmtree(SHARED, ignore_errors=True)
        SHARED.mkdir()

    with ExitStack() as stack:
        guests = []
        for node in nodes:
            size = (args.cpus, args.memory_mib)
            settings = (args.accelerator, args.gdb, args.append, args.tolerate)
            guest = Guest(Machine(node, *size, *settings, icount=bool(args.icount)))
            stack.callback(guest.stop)
            guests.append(guest)
        supervise(guests, args.timeout)


if __name__ == "__main__":
    try:
        main()
    except GuestError as error:
        sys.exit(f"rsig: {error}")
    except (KeyboardInterrupt, BrokenPipeError):
        sys.exit(1)
