# SPDX-License-Identifier: GPL-2.0
"""NVMe-oF and iSER between two guests, against rsig and rxe. scapy and tshark check the packets."""

from ..harness.host import Host
from ..harness.subcases import Subcases
from ..lib import ulp_cases
from ..lib.capture import Capture
from ..lib.device import Meter
from ..lib.disk import IO_OFFSET, MIB, connect
from ..lib.fixtures import each_transport
from ..lib.link import INITIATOR_ADDRESS, Link, cable


def each_packet_has_migreq_set(capture: Capture) -> None:
    """As cards do, when there is no alternate path to migrate to."""
    bits = [bit for (bit,) in capture.fields("infiniband.bth.m")]
    assert len(bits) >= 500 and set(bits) == {"True"}


def scapy_notices_a_flipped_bit(capture: Capture) -> None:
    result = capture.check_icrcs("--flip-bit-in=20")
    assert result.status and "packet 20: the ICRC" in result.errors


def tshark_notices_a_wrong_opcode(capture: Capture, host: Host) -> None:
    """An ACK that calls itself a READ request is too short for the header that must follow."""
    acks = Capture(host, "acks.pcap")
    capture.tshark("-c100", "-Yinfiniband.bth.opcode == 0x11", "-Fpcap", "-w", acks.path)
    packets = bytearray(acks.path.read_bytes())
    # After the headers of the file, the record, Ethernet, IP and UDP.
    packets[24 + 16 + 14 + 20 + 8] = 0x0C
    acks.path.write_bytes(packets)
    assert acks.transport_complaints()[0].startswith("packet 1: Malformed")


def judge(capture: Capture, subcases: Subcases, transport: str) -> None:
    subcases.run("scapy agrees with each ICRC", capture.expect_scapy_to_agree)
    subcases.run("tshark has no complaint", capture.expect_tshark_to_accept, transport)


@each_transport
def test_rsig_serves_itself_with_pi(pair, host, subcases, transport):
    link, capture = cable(pair), Capture(host)
    with capture.recording(pair[0]):
        disk = connect(link, transport)
        connections = link.initiator.connections()
        ulp_cases.both_ends_check_every_block(disk, MIB)
        ulp_cases.target_refuses_a_corrupted_write(disk)
        ulp_cases.initiator_refuses_a_corrupted_read(disk)
        assert link.initiator.connections() == connections
        disk.disconnect()

    judge(capture, subcases, transport)
    subcases.run("each packet has MigReq set", each_packet_has_migreq_set, capture)
    if transport == "nvme":
        subcases.run("scapy notices a flipped bit", scapy_notices_a_flipped_bit, capture)
        subcases.run("tshark notices a wrong opcode", tshark_notices_a_wrong_opcode, capture, host)


def move_plain_data(link: Link, transport: str) -> None:
    options = ["--immediate-data"] if transport == "iser" else []
    disk = connect(link, transport, *options, pi=False)
    everywhere, on_rsig = Meter(*link.devices), link.meter()
    data = disk.write_random()
    disk.expect_data(IO_OFFSET, data)
    # Small writes travel inside the command's SEND.
    sizes = "--bssplit=512/40:4k/30:9k/20:64k/10"
    disk.verify_with_fio(f"--name=verify --offset=8M --size=512k --iodepth=4 {sizes}")

    assert all(everywhere.at(device)["rcvd_pkts"] >= 256 for device in link.devices)
    on_rsig.expect(sig_blocks_checked=0, sig_blocks_generated=0, malformed_pkts=0)
    link.expect_no_errors(on_rsig)
    disk.backing.expect_data(IO_OFFSET, data)
    disk.disconnect()


@each_transport
def test_rsig_and_rxe_serve_each_other_without_pi(pair, host, subcases, transport):
    link, capture = cable(pair, 1500, ("rsig", "rxe")), Capture(host)
    with capture.recording(pair[0]):
        move_plain_data(link, transport)
        move_plain_data(Link(link.initiator, link.target, INITIATOR_ADDRESS), transport)
    judge(capture, subcases, transport)
