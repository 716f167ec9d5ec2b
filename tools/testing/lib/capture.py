# SPDX-License-Identifier: GPL-2.0
"""Captures packets, and lets scapy and tshark judge them."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..agent import processes
from ..harness.commands import Result, Word
from ..harness.guest import Guest
from ..harness.host import Host
from ..harness.waiting import eventually

_TRANSPORT_PROTOCOLS = "frame,eth,ethertype,vlan,ip,ipv6,udp,infiniband"
_DISSECTORS = {"nvme": "nvme-rdma", "iser": "iscsi"}


def start_tcpdump(guest: Guest, options: str) -> int:
    pid = guest.start(f"tcpdump -Z root {options}")
    eventually(lambda: "listening on" in guest.call(processes.errors_so_far, pid))
    return pid


class Capture:
    """A file in the host's folder, which is all that the build root sees."""

    def __init__(self, host: Host, name: str = "wire.pcap") -> None:
        self._host = host
        self.path: Path = host.folder / name

    @contextmanager
    def recording(self, guest: Guest) -> Iterator[None]:
        # tcpdump sees packets after GRO. Those that leave are cut up by then, as eth0 cannot do it.
        guest.run("ethtool --offload eth0 gro off")
        guest.defer(guest.run, "ethtool --offload eth0 gro on")
        roce = "udp port 4791 or (vlan and udp port 4791)"
        pid = start_tcpdump(guest, f"-i eth0 -B 32768 --immediate-mode -w wire.pcap {roce}")
        yield
        guest.call(os.kill, pid, int(signal.SIGTERM))
        status, _, errors = guest.call(processes.wait, pid)
        assert status == 0
        assert "0 packets dropped by kernel" in errors.splitlines()
        self.path.write_bytes(guest.read_bytes("wire.pcap"))

    def check_icrcs(self, *options: str) -> Result:
        script = Path(__file__).with_name("check_icrc.py")
        return self._host.attempt(
            "tools/in-root python3", script, self.path, "--min-packets=500", *options
        )

    def expect_scapy_to_agree(self) -> None:
        result = self.check_icrcs()
        assert result.status == 0, result.text

    def tshark(self, *options: Word) -> str:
        return self._host.run("tools/in-root tshark -n -r", self.path, *options)

    def fields(self, names: str, *options: str) -> list[list[str]]:
        selection = (f"-e{name}" for name in names.split())
        text = self.tshark("-Tfields", "-Eseparator=|", *selection, *options)
        return [line.split("|") for line in text.splitlines()]

    def _complaints(self, protocol: str, *options: str) -> list[str]:
        """Some packet must be of this protocol, all of InfiniBand, and none may earn a warning."""
        packets = self.fields(
            "frame.number frame.protocols _ws.expert.message _ws.malformed",
            "-oip.check_checksum:TRUE",
            "-oudp.check_checksum:TRUE",
            # Until a QP sends a batch it has no UDP checksum, even over IPv6.
            "-oudp.ignore_ipv6_zero_checksum:TRUE",
            *options,
        )
        complaints = []
        for number, protocols, *warnings in packets:
            if "infiniband" not in protocols.split(":"):
                complaints.append(f"packet {number} is not InfiniBand")
            if any(warnings):
                complaints.append(f"packet {number}: {' '.join(warnings)}")
        if not any(protocol in protocols.split(":") for _, protocols, *_ in packets):
            complaints.append(f"no packet is {protocol}")
        return complaints

    def transport_complaints(self) -> list[str]:
        options = ("--only-protocols", _TRANSPORT_PROTOCOLS, "--disable-heuristic", "eth_over_ib")
        return self._complaints("infiniband", *options)

    def expect_tshark_to_accept(self, transport: str) -> None:
        """Every packet as RoCEv2, and the ULP's commands and replies.

        The ULPs' dissectors are kept from the data: NVMe's fails on a log page that spans
        packets, from rxe too, and iSER's takes some random blocks for commands.
        """
        assert not self.transport_complaints()
        # SEND Only: plain, with Invalidate, and the connection manager's.
        sends = "infiniband.bth.opcode in {0x04, 0x17, 0x64}"
        assert not self._complaints(_DISSECTORS[transport], "-Y", sends)
