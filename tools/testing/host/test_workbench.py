# SPDX-License-Identifier: GPL-2.0
"""make vm and make vm2 themselves, and the kselftest entry."""

import filecmp
import os
import re
import shutil
import struct
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

from vm.kernel_log import KernelLog

from ..harness.foreign_results import from_ktap
from ..harness.host import CHECKOUT, Host, copy_modules, in_cache

MODULES = Path(__file__).with_name("workbench-modules")
SELFTESTS = CHECKOUT / "tools/testing/selftests/rsig"


@pytest.fixture
def host(host: Host) -> Host:
    for name in "CPUS", "GDB", "KDIR", "KERNEL", "MEM", "MODULES", "TOLERATE":
        host.environment.pop(name, None)
    host.environment["APPEND"] = os.environ["RSIG_TEST_APPEND"]
    return host


@pytest.fixture
def modules(folder: Path) -> Path:
    return copy_modules(MODULES, folder.name)


def script(host: Host, commands: str) -> str:
    """Returns the setting for a script that stops at the first failure."""
    path = host.folder / "script.sh"
    path.write_text(f"set -ex\n{textwrap.dedent(commands)}\n")
    return f"SCRIPT={path}"


def test_bad_settings_are_refused(host):
    good, missing = script(host, "true"), [f"{host.folder}/missing"]
    for name, values in {
        "TIMEOUT": ["0", "1m", "-1"],
        "CPUS": ["0", "256", "two"],
        "MEM": ["0", "64M", "2T", "1G,slots=2"],
        "GDB": ["yes"],
        "KERNEL": ["fast"],
        "KVER": ["latest"],
        "PARALLEL": ["2"],
        "TOLERATE": [".*"],
        "SCRIPT": missing,
        "MODULES": missing,
        "KDIR": missing,
        "OUT": ["/dev/null/out"],
    }.items():
        for value in values:
            host.fails(f"rsig: {name} ", "make vm", good, f"{name}={value}")
    host.fails("give only one", "make vm KERNEL=debug", good, f"KDIR={host.folder}")
    for jobs in "0", "100", "-1", "two":
        host.fails("rsig: JOBS ", f"make test TEST=missing JOBS={jobs}")
    host.fails("rsig: BASELINE ", "make bench", f"BASELINE={missing[0]}")
    host.fails("need SCRIPT", "make vm2")
    assert " lint " in host.fails("choose from: ", "make test TEST=missing")
    host.fails("choose from: linters", "make test TEST=lint:missing")


def test_odd_paths_stay_text(host):
    folder = host.folder / "a b,c;$(shell false)`false`\"'#%*"
    folder.mkdir()
    (folder / "lib.sh").write_text('echo neighbour >"$OUT/result"\n')
    (folder / "$x y.sh").write_text("source ./lib.sh; echo streamed >/dev/stderr\n")
    assert host.run("make vm", f"SCRIPT={folder}/$x y.sh", f"OUT={folder}/out") == "streamed"
    assert (folder / "out/result").read_text() == "neighbour\n"


def test_guest_and_its_namespaces_are_as_ordered(host):
    commands = r"""
        (($(nproc) == 3))
        kib=$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)
        ((kib > 400 * 1024 && kib < 512 * 1024))
        grep -x 1 /sys/kernel/slab/kmalloc-64/red_zone
        [[ $(ls /sys/class/net) == lo ]]
        [[ -r $RSIG_SRC/Makefile && ! -w $RSIG_SRC && -d $KSRC/rust ]]
        touch {/tmp,/run,/etc/iscsi,/var/lib/iscsi}/file
        findmnt -t configfs
        findmnt -t debugfs
        modprobe rdma_rsig

        [[ ! -e /dev/nvme0 ]]
        modprobe nvme
        until (($(ls /dev | grep -c nvme0n) == 6)); do sleep 0.1; done
        grep -w rsig-pi /sys/class/nvme/nvme0/serial
        for disk in /sys/block/nvme0n*; do
            echo $(cat "$disk"/{nsid,queue/logical_block_size,integrity/format})
            printf 'nsid %s' "$(<"$disk/nsid")" |
                dd of="/dev/${disk##*/}" bs=4096 seek=1 conv=sync oflag=direct
        done | sort >"$OUT/formats"
    """
    host.run("make vm CPUS=3 MEM=512M APPEND=slub_debug=FZP", script(host, commands))
    assert (host.folder / "formats").read_text().splitlines() == [
        "1 512 T10-DIF-TYPE1-CRC",
        "2 4096 T10-DIF-TYPE1-CRC",
        "3 512 T10-DIF-TYPE3-CRC",
        "4 4096 T10-DIF-TYPE3-CRC",
        "5 512 none",
        "6 512 T10-DIF-TYPE1-CRC",
    ]
    image = (host.folder / "nvme-ns2.img").read_bytes()
    assert image[4096:4102] == b"nsid 2"
    # Block 1's reference tag.
    assert struct.unpack_from(">I", image, (64 << 20) + 8 + 4) == (1,)


def test_guest_has_the_library_as_if_installed(guest, device):
    guest.write(
        "probe.c",
        "#include <infiniband/rsigdv.h>\n"
        "int main(void) { return !rsigdv_is_supported(*ibv_get_device_list(NULL)); }",
    )
    guest.run("bash -c", "gcc -o probe probe.c $(pkg-config --cflags --libs librsigdv)")
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups env -i"
    guest.run(f"{as_nobody} /usr/bin/ibv_devinfo -d {device}")
    guest.run(f"{as_nobody} ./probe")


def test_script_failure_fails_the_run(host):
    host.fails("failed with status 42", "make vm", script(host, "sleep 1000 & exit 42"))


def test_timeout_fails_the_run(host):
    host.fails("timed out after 2 s", "make vm TIMEOUT=2", script(host, "sleep 1000"))


def test_early_poweroff_fails_the_run(host):
    commands = "echo o >/proc/sysrq-trigger; sleep 1000"
    host.fails("stopped unexpectedly", "make vm", script(host, commands))


@pytest.mark.parametrize(
    ("kind", "report"),
    [("warning", "WARNING:.*trouble"), ("oops", "NULL pointer dereference")],
    ids=["warning", "oops"],
)
def test_trouble_ends_the_run_and_keeps_its_files(host, modules, kind, report):
    commands = f"echo kept >$OUT/file; modprobe trouble kind={kind} || true; sleep 1000"
    setting = script(host, commands)
    host.fails("the kernel reported a problem", "make vm", setting, f"MODULES={modules}")
    assert re.search(report, (host.folder / "dmesg.log").read_text(errors="replace"))
    assert (host.folder / "file").read_text() == "kept\n"


def test_survivable_bug_fails_the_run_but_a_tolerated_warning_does_not(host, modules):
    """The modules are a user's, of which one replaces a stock module."""
    commands = """
        modprobe dummy
        grep Y /sys/module/dummy/parameters/replaced
        modprobe trouble kind=warning
        rmmod trouble
        echo kept >$OUT/file
        modprobe trouble kind=atomic || true
        sleep 1000
    """
    settings = script(host, commands), f"MODULES={modules}", "TOLERATE=trouble_init"
    output = host.fails("the kernel reported a problem", "make vm", *settings)
    assert "BUG: scheduling while atomic" in output
    assert not re.search("WARNING:.*trouble_init", output)
    assert (host.folder / "file").read_text() == "kept\n"
    comparison = filecmp.dircmp(MODULES, modules, shallow=False)
    assert not comparison.right_only and not comparison.diff_files

    log = KernelLog(tolerate="init")
    for line in (host.folder / "dmesg.log").read_text(errors="replace").splitlines():
        log.add(line)
    assert "WARNING:" in "\n".join(log.excerpt()[:5])


def make_kernel_tree(host: Host) -> Path:
    """Building a kernel takes too long, so this lays the stock one out like a built tree."""
    stock = Path(os.environ["KSRC"]).parent
    tree = in_cache(stock.name)
    shutil.rmtree(tree, ignore_errors=True)
    (tree / "arch/x86/boot").mkdir(parents=True)
    # Their times stay, so that Kbuild keeps what it built for the last run.
    for headers in stock / "headers", *stock.glob("usr/src/linux-headers-*-common"):
        host.run("cp -rLT --preserve=timestamps", headers, tree)
    shutil.copy(stock / "vmlinuz", tree / "arch/x86/boot/bzImage")
    for name in "modules.builtin", "modules.builtin.modinfo":
        shutil.copy(stock / "modules" / name, tree)

    kernel, order = stock / "modules/kernel", ""
    folders = (f"{name}/**/*.ko" for name in ("fs/9p", "fs/configfs", "fs/netfs", "net/9p"))
    for module in (
        each for name in (*folders, "drivers/net/veth.ko") for each in kernel.glob(name)
    ):
        copy = tree / module.relative_to(kernel)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module, copy)
        order += f"{module.relative_to(kernel).with_suffix('.o')}\n"
    (tree / "modules.order").write_text(order)
    return tree


def test_user_kernel_boots(host):
    tree = make_kernel_tree(host)
    commands = "modprobe veth; modinfo rdma_rsig; ! modinfo dummy"
    host.run("make vm", script(host, commands), f"KDIR={tree}")
    (tree / "arch/x86/boot/bzImage").write_text("not a kernel")
    host.fails("stopped unexpectedly", "make vm", script(host, "true"), f"KDIR={tree}")
    shutil.rmtree(tree)


def test_shell_takes_commands(host):
    terminal = host.folder / "terminal"
    with (
        terminal.open("w") as output,
        subprocess.Popen(
            ["make", "-C", CHECKOUT, "vm", "TIMEOUT=600"],
            env=host.environment,
            stdin=subprocess.PIPE,
            stdout=output,
        ) as make,
    ):
        while b"node1:" not in terminal.read_bytes():
            assert make.poll() is None
            time.sleep(0.1)
        make.communicate(b"tty >$OUT/device; exit\n")
    assert make.returncode == 0
    assert (host.folder / "device").read_text() == "/dev/hvc0\n"


def test_two_guests_share_a_link(host):
    commands = """
        ip link set eth0 mtu 9000
        ip address add "192.0.2.$NODE/24" dev eth0
        touch "$SHARED/up$NODE"
        until [[ -e $SHARED/up$((3 - NODE)) ]]; do sleep 0.1; done
        ping -c 1 -w 120 -M do -s 8972 "192.0.2.$((3 - NODE))"
        echo "$NODE" >"$OUT/node"
    """
    host.run("make vm2", script(host, commands))
    assert [(host.folder / f"node{n}/node").read_text() for n in (1, 2)] == ["1\n", "2\n"]


def test_one_failure_ends_both_guests(host):
    host.fails("node2: the script failed", "make vm2", script(host, "((NODE == 1)); sleep 1000"))


def test_kselftest_runs_a_case(host):
    """The build root lacks the rsync that kselftest installs with, so this lays the files out."""
    tests = host.run("tools/in-root make -s emit_tests COLLECTION=rsig -C", SELFTESTS)
    (host.folder / "kselftest-list.txt").write_text(f"{tests}\n")
    commands = """
        mkdir /tmp/kselftest
        cd /tmp/kselftest
        mkdir rsig
        cp "$RSIG_SRC"/tools/testing/selftests/rsig/{rsig.sh,settings} rsig
        cp -r "$KSRC"/tools/testing/selftests/{run_kselftest.sh,kselftest} .
        cp "$OUT/kselftest-list.txt" .
        KSELFTEST_RSIG_SH_ARGS=inject:ordinary_spellings_work bash run_kselftest.sh
    """
    output = host.run("make vm", script(host, commands))
    assert "\n# ok 1 inject:ordinary_spellings_work\n" in output
    assert from_ktap(output) == [("selftests: rsig: rsig.sh", "ok")]
