# SPDX-License-Identifier: GPL-2.0
"""A build that cannot work stops with its cause and its cure."""

from ..harness.commands import Result
from ..harness.host import Host

NEEDED = "RUST SMP INFINIBAND INFINIBAND_ADDR_TRANS NET_UDP_TUNNEL CRC32 CRC64 CRC_T10DIF"


def expect_refusal(host: Host, message: str, *arguments: str) -> None:
    """The ordinary build for the stock headers. A variable here overrides their configuration."""
    make = "tools/in-root make -s -C /rsig/src KDIR=/rsig/kernel/headers MO=/tmp/out"
    host.fails(message, make, *arguments)


def test_unfit_kernel(host):
    for option in NEEDED.split():
        expect_refusal(host, f"lacks CONFIG_{option}; use one that has it", f"CONFIG_{option}=")
    expect_refusal(host, "has CONFIG_HIGHMEM; use one", "CONFIG_HIGHMEM=y")
    expect_refusal(host, "Linux 6.12 is too old; use 7.2", "VERSION=6", "PATCHLEVEL=12")
    expect_refusal(host, "is not a built kernel; install", "KDIR=/tmp")


def test_unfit_rustc(host):
    message = 'built with "rustc 1.0.0" but rustc is "rustc 1.'
    expect_refusal(host, message, "CONFIG_RUSTC_VERSION_TEXT=rustc 1.0.0")
    expect_refusal(host, "but no-rustc is missing; install that version", "RUSTC=no-rustc")


def test_unfit_folders(host):
    expect_refusal(host, "MO is the kernel's own folder", "MO=/rsig/kernel/headers")
    expect_refusal(host, "INSTALL_MOD_DIR must be", "install", "INSTALL_MOD_DIR=rsig")
    expect_refusal(host, "cannot use the path '/tmp/a b'", "MO=/tmp/a b")


def test_install_before_the_build(host):
    expect_refusal(host, "first run: make KDIR=", "install", "INSTALL_MOD_PATH=/tmp/root")


def test_series_that_is_malformed_or_contradicted(host):
    host.fails("SERIES must be like", "make SERIES=7")
    host.fails("KVER 7.3.8 is not of SERIES 7.2", "make SERIES=7.2 KVER=7.3.8")


def choose(host: Host, versions: str, series: str = "") -> Result:
    """What set-up takes for Linux 7.3 from an archive with these."""
    (host.folder / "versions").write_text("\n".join([*versions.split(), ""]))
    script = 'source "$RSIG_SRC/tools/workbench/stock-kernel.sh"; choose_kernel 7.3 versions'
    return host.attempt(f"env KVER= SERIES={series} bash -c", script)


def test_only_the_default_series_gives_way_to_the_nearest(host):
    assert choose(host, "7.2.9 7.3.4 7.3.8 7.4.1") == (0, "7.3.8\n", "")
    nearest = choose(host, "6.19.2 7.2.9 7.2.12 7.6.1")
    assert nearest.output == "7.2.12\n" and "has left the archive" in nearest.errors
    assert choose(host, "7.2.9 7.4.1 7.4.2 7.30.1").output == "7.4.2\n"
    refusal = choose(host, "7.2.9 7.4.1", series="7.3")
    assert refusal.status and "the archive has no complete Linux 7.3" in refusal.errors
