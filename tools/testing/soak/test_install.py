# SPDX-License-Identifier: GPL-2.0
"""install.rst and setup.rst in a clean Debian 13, from the package and from a clone of HEAD.

That system never sees the checkout. It boots twice, with its own kernel and systemd, and its
files and their tuples must outlast the reboot. This needs the network.
"""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from ..harness.host import CHECKOUT, Host, in_cache
from ..lib.blocks import count_file_tuples
from ..lib.manual import blocks

PARTS = Path(__file__).with_name("install")
PACKAGES = (
    "ca-certificates,e2fsprogs,ibverbs-utils,initramfs-tools,kmod,open-iscsi,rdma-core,"
    "systemd-sysv,udev"
)
PROXIES = "http_proxy", "https_proxy", "no_proxy"
# What apt, dpkg and DKMS keep for themselves.
THEIR_OWN = r"\./(root|run|tmp|var/(cache|log|lib/(apt|dpkg|dkms/mok\..*)))"
INDEX_FILE = r"\./(usr/lib/modules/[^/]*/modules\..*|etc/ld\.so\.cache)"

# A failure here would stop apt, and leave that kernel without an initramfs.
SKIP_UNFIT_KERNEL = """
mkdir /lib/modules/7.99
cp -a "$(realpath "/lib/modules/$RELEASE/build")" /usr/src/unfit
ln -s /usr/src/unfit /lib/modules/7.99/build
sed -i 's|^KBUILD_OUTPUT=.*|KBUILD_OUTPUT=/usr/src/unfit|' /usr/src/unfit/Makefile
sed -i /NET_UDP_TUNNEL/d /usr/src/unfit/include/config/auto.conf
dkms autoinstall -k 7.99
grep 'lacks CONFIG_NET_UDP_TUNNEL' /var/lib/dkms/rdma-rsig/*/build/make.log
rm -r /lib/modules/7.99 /usr/src/unfit
"""


class System:
    """A Debian in a folder."""

    def __init__(self, host: Host, root: Path) -> None:
        self.host, self.root, self.home = host, root, root / "root"

    @property
    def release(self) -> str:
        return "".join(path.name for path in self.root.glob("usr/lib/modules/*"))

    def run(self, commands: str, folder: str = "/root") -> str:
        variables = {name: os.environ[name] for name in PROXIES if name in os.environ}
        variables |= {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
        variables |= {"RELEASE": self.release}
        return self.host.run(
            "bwrap --die-with-parent --unshare-pid --clearenv",
            *(["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []),
            *("--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc", "--chdir", folder),
            *(
                word
                for name in ("/etc/resolv.conf", "/etc/hosts")
                for word in ("--ro-bind", name, name)
            ),
            *(word for pair in variables.items() for word in ("--setenv", *pair)),
            *("bash", "-eo", "pipefail", "-c", commands),
        )

    def copy(self, name: str) -> "System":
        self.host.run("cp -a", self.root, self.root.with_name(name))
        return System(self.host, self.root.with_name(name))

    def remove(self) -> None:
        self.host.run("rm -rf --one-file-system", self.root)

    def files(self) -> set[str]:
        """Each with its size and time. The indexes of depmod and ldconfig go by their contents."""
        lines = self.host.run(
            "env -C",
            *(self.root, "find", ".", "-regextype", "posix-extended"),
            *("-regex", THEIR_OWN, "-prune", "-o"),
            *("-regex", INDEX_FILE, "-exec", "sha256sum", "{}", "+", "-o"),
            *("-type", "d", "-printf", r"%p\n", "-o", "-printf", r"%p %s %T@\n"),
        )
        return set(lines.splitlines())

    def expect_only_additions(self, before: set[str]) -> None:
        assert not [each for each in before - self.files() if not re.search(INDEX_FILE, each)]

    def build_samples(self, folder: Path) -> None:
        for sample in "c", "rust", "nvme_host":
            shutil.copytree(folder / sample, self.home / sample)
            self.run(blocks("install", "ulp"), f"/root/{sample}")

    def boot_and_check(self) -> None:
        """Nothing is typed after the boot: the manual's service brings the disks up."""
        booted, host = self.copy("booted"), self.host
        names = "link medium loop nvme-target nvme-initiator iser-target iser-initiator"
        (booted.root / "etc/rsig.sh").write_text("SIZE=64M\n" + blocks("setup", *names.split()))
        for service in PARTS.glob("*.service"):
            shutil.copy(service, booted.root / "etc/systemd/system")
        shutil.copy(PARTS / "check.sh", booted.home)
        booted.run(blocks("setup", "service") + "systemctl enable check.service network.service")

        in_root = booted.root.parent, CHECKOUT / "tools/in-root"
        host.run("env -C", *in_root, PARTS / "boot.sh", "booted", self.release, host.folder)
        booted.remove()
        for name, sector_size in ("disk.img", 512), ("second.img", 4096):
            data, tuples = (
                (host.folder / (name + end)).read_bytes() for end in ("", ".protection")
            )
            # check.sh has copied 2 MiB.
            assert count_file_tuples(data, tuples, 1, sector_size) * sector_size >= 2 << 20


@pytest.fixture(scope="module")
def fresh(pytestconfig: pytest.Config) -> Iterator[Path]:
    in_cache("").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="install-", dir=in_cache("")))
    system = System(Host(folder, pytestconfig.option.seconds), folder / "fresh")
    try:
        script = 'source "$RSIG_SRC/tools/workbench/root.sh"; bootstrap "$@"'
        system.host.run("bash -c", script, "bash", system.root, PACKAGES)
        (system.root / "etc/hosts").touch()
        (system.root / "etc/apt/apt.conf.d/test").write_text(
            'APT::Sandbox::User "root";\nAPT::Install-Recommends "false";\n'
        )
        mirror = (system.root / "etc/apt/sources.list").read_text().split()[1]
        system.run("sed -i /path-exclude/d /etc/dpkg/dpkg.cfg.d/*mmdebstrap")
        system.run(f"MIRROR={shlex.quote(mirror)}\n{blocks('install', 'kernel')}")
        yield system.root
    finally:
        System(system.host, folder).remove()


@pytest.fixture
def system(host: Host, fresh: Path) -> Iterator[System]:
    system = System(host, fresh).copy("system")
    yield system
    system.remove()


def test_package_installs_protects_and_purges(host, system):
    host.run("make deb", f"OUT={system.home}")
    system.run(
        'for deb in *.deb; do dpkg-deb -f "$deb" Depends Recommends; done | '
        r"cut -d' ' -f2- | xargs -d'\n' apt-get satisfy -y"
    )
    before = system.files()

    system.run(blocks("install", "package"))
    for log in system.root.glob("var/lib/dkms/rdma-rsig/**/make.log"):
        shutil.copy(log, host.folder)
    system.expect_only_additions(before)
    assert (system.root / "usr/share/man/man8/rsig-disk.8.gz").is_file()
    assert (system.root / "usr/share/man/man3/rsigdv_mkey_check.3.gz").is_file()
    system.run(SKIP_UNFIT_KERNEL)
    system.build_samples(system.root / "usr/share/doc/rdma-rsig-dkms/examples")
    system.boot_and_check()

    system.run(blocks("install", "purge"))
    assert not system.files() ^ before


def test_clone_installs_protects_and_uninstalls(host, system):
    host.run("git clone --quiet --bare --no-local", CHECKOUT, system.home / "origin.git")
    system.run(blocks("install", "tools") + "git clone file:///root/origin.git rsig")
    before = system.files()

    system.run(blocks("install", "source"), "/root/rsig")
    system.expect_only_additions(before)
    assert (system.root / "usr/local/share/man/man8/rsig-disk.8").is_file()
    assert (system.root / "usr/local/share/man/man3/rsigdv_mkey_check.3").is_file()
    assert system.run("git status --porcelain", "/root/rsig") == ""
    clone = (system.home / "rsig").rename(system.root.with_name("clone"))
    system.build_samples(clone / "samples")
    system.boot_and_check()

    clone.rename(system.home / "rsig")
    system.run(blocks("install", "uninstall"), "/root/rsig")
    assert not system.files() ^ before
