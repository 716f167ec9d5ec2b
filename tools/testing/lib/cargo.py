# SPDX-License-Identifier: GPL-2.0
"""Runs cargo's tests in the build root."""

from collections.abc import Sequence
from pathlib import Path

from ..harness.foreign_results import from_cargo
from ..harness.host import Host
from ..harness.subcases import Subcases


def cargo_test(
    host: Host, subcases: Subcases, crate: Path, *options: str, variables: Sequence[str] = ()
) -> str:
    """Each of its tests is a subcase. Returns the output."""
    command = ("cargo", "test", "--no-fail-fast", f"--manifest-path={crate}/Cargo.toml")
    result = host.attempt("tools/in-root env", *variables, *command, *options)
    remarks = [line for line in result.text.splitlines() if not line.endswith(" ... ok")]
    details = "\n".join(remarks[-200:])
    subcases.add(from_cargo(result.output), details)
    assert result.status == 0, details
    return result.output
