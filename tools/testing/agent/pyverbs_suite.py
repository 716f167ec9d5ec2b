# SPDX-License-Identifier: GPL-2.0
"""A program that runs rdma-core's generic tests, and prints a line of JSON for each.

    pyverbs_suite.py FOLDER DEVICE [TEST...]

Importing is slow, and some tests crash libibverbs, so each runs in a fork of this process.
"""

import gc
import importlib
import json
import os
import signal
import sys
import types
import unittest
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_FOR_OTHER_DEVICES = ("test_mlx5", "test_efa", "test_cuda")
_LIMIT_SECONDS = 120
_PASSED, _SKIPPED = 0, 77


def _flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from _flatten(each) if isinstance(each, unittest.TestSuite) else [each]


def load(folder: Path, device: str) -> dict[str, unittest.TestCase]:
    # The package's own __init__ would import the tests of all devices.
    package = sys.modules["tests"] = types.ModuleType("tests")
    package.__path__ = [str(folder)]
    sys.path.insert(0, str(folder))
    sys.argv[1:] = ["--dev", device]
    importlib.import_module("args_parser").parser.parse_args()

    tests = {}
    for path in sorted(folder.glob("test_*.py")):
        if not path.name.startswith(_FOR_OTHER_DEVICES):
            module = importlib.import_module(f"tests.{path.stem}")
            for test in _flatten(unittest.defaultTestLoader.loadTestsFromModule(module)):
                tests[test.id().removeprefix("tests.")] = test
    return tests


def _run_here(test: unittest.TestCase) -> int:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, text in result.errors + result.failures + result.skipped:
        print(text, flush=True)
    # So that its objects are destroyed by their verbs, as in a run of the whole suite.
    vars(test).clear()
    gc.collect()
    return 1 if not result.wasSuccessful() else _SKIPPED if result.skipped else _PASSED


def run(test: unittest.TestCase) -> tuple[str, str]:
    """Returns "ok", "skip" or "not ok", and what it has printed."""
    with open(os.memfd_create("output"), errors="replace") as output:
        if not (pid := os.fork()):
            status = 1
            try:
                os.setsid()
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                signal.alarm(_LIMIT_SECONDS)
                status = _run_here(test)
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        # The tests of rdma_cm have children.
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        output.seek(0)
        text = output.read() + (signal.Signals(-status).name if status < 0 else "")
    return {_PASSED: "ok", _SKIPPED: "skip"}.get(status, "not ok"), text.strip()


def main() -> None:
    folder, device, *chosen = sys.argv[1:]
    tests = load(Path(folder), device)
    # Else each fork would search, and so copy, all that has been imported.
    gc.freeze()
    for name in chosen or tests:
        print(json.dumps([name, *run(tests[name])]), flush=True)


if __name__ == "__main__":
    main()
