# SPDX-License-Identifier: GPL-2.0
"""The guard paths that QEMU cannot emulate, in the stock kernel under Bochs.

The first run needs the network.
"""

import re
from pathlib import Path

import pytest

from vm.kernel_log import KernelLog

from ..harness.foreign_results import from_ktap
from ..harness.guest import SOURCE
from ..harness.host import Host, in_cache
from ..lib.conformance import MODULE, REFERENCE_COUNTERS

PARTS = Path(__file__).with_name("bochs")
PACKAGES = "bochs,bochs-term,bochsbios,genisoimage,isolinux,syslinux-common,vgabios"
GROUPS = "checks,corruption,matrix,rsig_matrix,formats"


def bochs_root(host: Host) -> Path:
    """Bochs needs all of GTK, and so stays out of the build root."""
    root = in_cache("bochs-root")
    script = 'source "$RSIG_SRC/tools/workbench/root.sh"; bootstrap "$1.new" "$2"; mv "$1"{.new,}'
    if not root.exists():
        host.run("bash -c", script, "bash", root, PACKAGES)
    return root


def boot(host: Host, model: str) -> str:
    host.run(
        "bwrap --die-with-parent --unshare-pid --unshare-net --ro-bind",
        *(bochs_root(host), "/", "--dev", "/dev", "--proc", "/proc"),
        *("--ro-bind", PARTS, "/opt", "--bind", host.folder, "/mnt", "--chdir", "/mnt"),
        *("/opt/boot.sh", model, GROUPS),
    )
    return (host.folder / "console.log").read_text()


# The kernel knows that Ice Lake slows down for AVX-512.
@pytest.mark.machine(KERNEL="", KDIR="")
@pytest.mark.parametrize(
    ("model", "path"), [("corei7_icelake_u", "wide AVX2"), ("sapphire_rapids", "AVX-512")]
)
def test_path_conforms_block_for_block(host, guest, subcases, model, path):
    guest.make_folders("/rsig/out/cd")
    guest.run(f"{SOURCE}/tools/testing/soak/bochs/pack.sh /rsig/out/cd")
    (guest.folder / "cd").rename(host.folder / "cd")

    console, log = boot(host, model), KernelLog()
    for line in console.splitlines():
        log.add(line)
    assert not log.troubled, "\n".join(log.excerpt())
    assert f"rdma_rsig: guards are computed by {path}\n" in console

    report = "\n".join(re.findall(rf"\] {MODULE}: (.*)", console))
    subtests = report.split("# Subtest: ")[1:]
    subcases.add([case for text in subtests for case in from_ktap(text, "  ")], report[-10000:])
    assert set(from_ktap(report)) == {(group, "ok") for group in GROUPS.split(",")}

    (reference,) = re.findall(r"# reference: (.*)", report)
    expected = [*map(int, re.findall(r"\d+", reference))]
    assert all(expected)
    counted = [int(re.findall(rf" {name} (\d+)", console)[0]) for name in REFERENCE_COUNTERS]
    assert counted == expected
