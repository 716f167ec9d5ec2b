# SPDX-License-Identifier: GPL-2.0
"""A ULP that starts as a user's would: as a copy of a sample, built through MODULES."""

import re
import uuid

import pytest

from ..harness.host import CHECKOUT, copy_modules

SCRIPT = """
set -e
modprobe -a dummy rdma_rsig
ip link add d0 up type dummy
ip address add 192.0.2.1/24 dev d0
rdma link add rsig0 type rsig netdev d0
modprobe {}
rdma statistic show link rsig0/1
"""


@pytest.mark.parametrize(
    ("sample", "file", "message", "module", "errors"),
    [
        ("c", "main.c", "read back intact", "ib_sig_sample device=rsig0", 1),
        ("rust", "rust_sig_sample.rs", "clean blocks", "rust_sig_sample ipv4=0xc0000201", 2),
    ],
    ids=["c", "rust"],
)
def test_copy_replaces_the_sample(host, sample, file, message, module, errors):
    copy = copy_modules(CHECKOUT / "samples" / sample, f"sample-{sample}")
    changed = f"{message} by {uuid.uuid4().hex}"
    (copy / file).write_text((copy / file).read_text().replace(message, changed))
    script = host.folder / "guest.sh"
    script.write_text(SCRIPT.format(module))

    counters = host.run("make vm", f"SCRIPT={script}", f"MODULES={copy}")
    log = (host.folder / "dmesg.log").read_text(errors="replace")
    assert changed in log
    assert "bad guard in block 5" in log
    assert re.search(rf"\bsig_guard_errors {errors}\b", counters)
