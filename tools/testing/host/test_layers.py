# SPDX-License-Identifier: GPL-2.0
"""The imports that make lint refuses."""

import pytest

from ..harness.commands import Result
from ..harness.host import CHECKOUT, Host

CRATE = {
    "lib.rs": "mod base;\nmod peer;\n\nmod top;\n\npub use top::Top;\nfn helper() {}\n",
    "base.rs": "mod inner;\npub use inner::Inner;\npub struct Base;\n",
    "base/inner.rs": "pub struct Inner;\n",
    "peer.rs": "use crate::base::{Base, Inner as Other};\npub struct Peer;\n",
    "top.rs": "use crate::peer::Peer;\nuse rdma::provider::Provider;\npub struct Top;\n",
}


def check(host: Host, file: str, line: str) -> Result:
    (host.folder / "base").mkdir()
    for name, text in CRATE.items():
        (host.folder / name).write_text(text + (line if name == file else ""))
    return host.attempt("tools/in-root", "python3", CHECKOUT / "tools/check_layers.py", "lib.rs")


@pytest.mark.parametrize("line", ["", "// use crate::top::Top;", 'const A: &str = "crate::Top";'])
def test_imports_that_point_down_pass(host, line):
    result = check(host, "base.rs", line)
    assert (result.status, result.text.strip()) == (0, "")


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("base.rs", "use crate::top::Top;", "base.rs: crate::top::Top is in a higher layer"),
        ("base.rs", "use crate::{Top as T};", "base.rs: crate::Top is in a higher layer"),
        ("base/inner.rs", "fn f(_: super::super::top::Top) {}", "Top is in a higher layer"),
        ("peer.rs", "fn f() { crate::helper() }", "crate::helper is in a higher layer"),
        ("base/inner.rs", "use crate::peer::Peer;", "a cycle of imports"),
        ("base/inner.rs", "use super::Base;", "a cycle of imports"),
        ("peer.rs", "use rdma::{log, provider::Provider};", "is for the top layer"),
    ],
    ids=["upward", "re-exported", "inline", "root", "siblings", "parent", "provider"],
)
def test_a_wrong_import_fails(host, file, line, complaint):
    result = check(host, file, line)
    assert result.status and complaint in result.text
