# SPDX-License-Identifier: GPL-2.0
"""make lint: clippy, rustfmt, checkpatch, shellcheck, ruff, mypy and the other linters."""

from ..harness.foreign_results import from_ktap


def test_linters(host, subcases):
    result = host.attempt("tools/lint.sh", *filter(None, [subcases.chosen]))
    subcases.add(from_ktap(result.output), result.text)
    assert result.status == 0, result.text
