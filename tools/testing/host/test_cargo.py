# SPDX-License-Identifier: GPL-2.0
"""The tests of each crate that cargo builds."""

from pathlib import Path

import pytest

from ..harness.host import CHECKOUT
from ..lib.cargo import cargo_test


def named(crate: Path, name: str, description: str) -> object:
    return pytest.param(crate, marks=pytest.mark.named(name, description), id=name)


MANIFESTS = sorted([*CHECKOUT.glob("rust/*/Cargo.toml"), *CHECKOUT.glob("user/*/Cargo.toml")])
CRATES = [
    *(
        named(path.parent, f"cargo-{path.parent.name}", f"cargo test, for {path.parent.name}.")
        for path in MANIFESTS
    ),
    named(
        CHECKOUT / "tools/testing/fuzz/checks",
        "fuzz-checks",
        "The rules of the fuzz targets, on seeded inputs.",
    ),
]


@pytest.mark.parametrize("crate", CRATES)
def test_crate(host, subcases, crate):
    cargo_test(host, subcases, crate, *filter(None, [subcases.chosen]))
