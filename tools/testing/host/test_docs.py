# SPDX-License-Identifier: GPL-2.0
"""The manual, the crates' pages and the editor's project. Any warning fails their build."""

import json
from pathlib import Path

from ..harness.host import CHECKOUT

OUTPUT = CHECKOUT / "Documentation/output"


def test_manual_has_the_headers_kernel_doc(host):
    host.run("make htmldocs")
    assert 'id="c.ib_create_mr"' in (OUTPUT / "verbs.html").read_text()


def test_crates_have_pages(host):
    host.run("make rustdoc")
    assert "SignatureMr" in (OUTPUT / "rust/rdma_ulp/index.html").read_text()


def test_editor_project_names_real_files(host):
    host.run("make rust-analyzer")
    crates = json.loads((CHECKOUT / "rust-project.json").read_text())["crates"]
    paths = [crate["root_module"] for crate in crates]
    paths += filter(None, (crate.get("env", {}).get("RDMA_BINDINGS") for crate in crates))
    assert any(path.endswith("/rust/kernel/lib.rs") for path in paths)
    assert f"{CHECKOUT}/samples/rust/rust_sig_sample.rs" in paths
    assert not [path for path in paths if not Path(path).is_file()]
