# SPDX-License-Identifier: GPL-2.0
"""The stock verbs programs, and the ways in which they are run.

Settings are the defaults, but for the device, fewer rounds, validation, and events instead of
polling. The counts of packets are for a path MTU of 1024.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from .device import Device
from .programs import Program, listens_by_cm, listens_by_tcp

_PATH_MTU = 1024
_GROUP, _GROUP_IN_PROC = "239.1.2.3", "030201EF"


def _has_joined(device: Device) -> bool:
    return _GROUP_IN_PROC in device.guest.read("/proc/net/igmp")


def _cm_programs() -> Iterator[Program]:
    for name in "rping", "rping -q", "rping -S 65535":
        # A round is two SENDs each way, a READ and a WRITE. Only the client validates.
        command, each = f"{name} -a {{server}} -C 10 -V", 10 * (66 if "-S" in name else 3)
        server, client = f"{command} -s", f"{command} -c -v"
        yield Program(name, server, client, (each, each), "rdma-ping-9: ", listens_by_cm)
    complete = "data transfers complete"
    for name in "ucmatose", "ucmatose -m", "ucmatose -c 4", "udaddy", "udaddy -c 4":
        each = 40 if "-c 4" in name else 10
        yield Program(name, name, f"{name} -s {{server}}", (each, each), complete, listens_by_cm)
    mckey = f"mckey -m {_GROUP} -b {{address}}"
    # The sender does not wait for its ten messages, and can be gone before rxe's thread has run.
    surplus = "-C 5000"
    for option in "", " -o":
        sender = f"{mckey} -s{option}"
        yield Program(f"mckey{option}", mckey, sender, (10, 0), complete, _has_joined, surplus)
    client = "rdma_client -s {server}"
    yield Program("rdma_client", "rdma_server", client, (1, 1), "end 0", listens_by_cm)


def _pingpong_programs() -> Iterator[Program]:
    rounds = 32
    for kind in "rc", "uc", "ud", "srq":
        each = rounds * (1 if kind == "ud" else 4096 // _PATH_MTU)
        for options in ("", " -e", " -e -N") if kind == "rc" else ("", " -e"):
            name = f"ibv_{kind}_pingpong{options}"
            command = f"{name} -d {{device}} -g {{gid}} -c -n {rounds}"
            yield Program(name, command, f"{command} {{server}}", (each, each), f"^{rounds} iters")


def perftest(name: str, rounds: int, packets: int) -> Program:
    """The name is a program with its options, and a message takes so many packets."""
    # -F: an emulated CPU's clock rate is not what it claims.
    command = f"{name} -d {{device}} -F -n {rounds}"
    messages = rounds * (4 if " -q 4" in name else 1)
    total = messages * packets
    is_answered = "_lat" in name or "atomic" in name or " -b" in name
    there, back = (0, total) if "read" in name else (total, total if is_answered else 0)
    is_ready = listens_by_cm if " -R" in name else listens_by_tcp
    # The row of results. On a busy host its times can be "inf", if it could not gauge the clock.
    report = rf"^ *\d+\s+{messages}\s"
    return Program(name, command, f"{command} {{server}}", (there, back), report, is_ready)


def _perftest_programs() -> Iterator[Program]:
    def program(name: str) -> Program:
        # With -R the ends also talk over RDMA, so small messages must outnumber that.
        is_large = "_bw" in name and "atomic" not in name and "UD" not in name
        return perftest(name, 8, 65536 // _PATH_MTU) if is_large else perftest(name, 100, 1)

    variants = {
        "send": ("-c RC", "-c UC", "-c UD"),
        "write": ("-c RC", "-c UC"),
        "read": ("-c RC",),
        "atomic": ("-A FETCH_AND_ADD", "-A CMP_AND_SWAP"),
    }
    for verb, options in variants.items():
        for option in options:
            for name in f"ib_{verb}_bw {option}", f"ib_{verb}_lat {option}":
                yield program(name)
                failure = "UC is not supported in librdmacm" if "UC" in option else ""
                yield replace(program(f"{name} -R"), rxe_failure=failure)
    yield from map(
        program,
        (
            "ib_send_bw -b",
            "ib_send_bw --use-srq",
            "ib_send_lat -e",
            "ib_send_lat -e -c UD",
            "ib_send_lat -I 64",
            "ib_write_bw -q 4",
            "ib_write_bw -l 4",
            "ib_write_bw --write_with_imm",
            "ib_read_bw -e",
        ),
    )


def _qperf_programs() -> Iterator[Program]:
    def program(test: str, options: str) -> Program:
        # A test lasts a time, and not a number of rounds. This is more than connecting takes.
        least = 10
        packets = (0, least) if "read" in test else (least, 0)
        client = f"qperf {{server}} -t 1 -to 60 {options} {test} quit"
        report = r"^ +(bw|latency|msg_rate) += +[1-9]"
        return Program(f"qperf {test}", "qperf", client, packets, report)

    for test in (
        *("rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat"),
        *("rc_rdma_write_bw", "rc_rdma_write_lat", "rc_rdma_write_poll_lat"),
        *("rc_compare_swap_mr", "rc_fetch_add_mr", "ver_rc_compare_swap", "ver_rc_fetch_add"),
    ):
        cm = program(test, "-cm1")
        yield replace(cm, name=f"{cm.name} -cm1")
    # Without rdma_cm, which it uses only for RC, it addresses by LID. RoCE has none.
    for test in "rc_lat", "uc_lat":
        yield replace(program(test, ""), rxe_failure="failed to modify QP to RTR")
    yield replace(program("ud_lat", ""), rxe_failure="failed to create address handle")


def _fabric_programs() -> Iterator[Program]:
    def program(name: str, options: str, size: int, environment: str = "") -> Program:
        command = f"env {environment} fi_pingpong {options} -c -S {size}"
        each = 10 * ceil(size / _PATH_MTU)
        client, report = f"{command} {{server}}", r"^\S+ +10 +=10 "
        return Program(f"fi_pingpong {name}", command, client, (each, each), report)

    rdm = "-p verbs -e rdm -d {device}"
    yield program("msg", "-p verbs -e msg -d {device}", 65536)
    yield program("dgram", "-p verbs -e dgram -d {device}-dgram", 512)
    # It asks for a CQ that is larger than rxe allows, unless told that there are few peers.
    yield replace(program("rdm", rdm, 65536), rxe_failure="fi_enable()", is_rxe_at_fault=True)
    yield program("rdm, few peers", rdm, 65536, "FI_UNIVERSE_SIZE=2")
    # So large a message is fetched by READ.
    yield program("rdm, few peers, 512K", rdm, 512 << 10, "FI_UNIVERSE_SIZE=2")
    yield program("rdm over dgram", "-p verbs;ofi_rxd -e rdm -d {device}-dgram", 4096)


FAMILIES = {
    "cm": [*_cm_programs()],
    "pingpong": [*_pingpong_programs()],
    "perftest": [*_perftest_programs()],
    "qperf": [*_qperf_programs()],
    "fabric": [*_fabric_programs()],
}
PROGRAMS = {program.name: program for family in FAMILIES.values() for program in family}
