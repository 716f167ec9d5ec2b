# SPDX-License-Identifier: GPL-2.0
"""Check every ICRC in a RoCEv2 capture with scapy, and that the capture is varied enough."""

import argparse
import sys
from collections import Counter

from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

ICRC_SIZE = 4

REQUIRED_OPCODES = {
    0x04: "SEND Only",
    0x06: "RDMA WRITE First",
    0x07: "RDMA WRITE Middle",
    0x08: "RDMA WRITE Last",
    0x0C: "RDMA READ Request",
    0x0D: "RDMA READ Response First",
    0x0E: "RDMA READ Response Middle",
    0x0F: "RDMA READ Response Last",
    0x11: "Acknowledge",
    0x17: "SEND Only with Invalidate",
    0x64: "UD SEND Only",
}


def flip_bit(frame: bytes) -> bytes:
    damaged = bytearray(frame)
    damaged[-ICRC_SIZE - 1] ^= 1
    return bytes(damaged)


def check_frame(number: int, frame: bytes) -> tuple[str, int]:
    """Return the packet's sender and opcode."""
    packet = Ether(frame)
    if BTH not in packet:
        sys.exit(f"packet {number} is not RoCEv2")
    actual, expected = frame[-ICRC_SIZE:], packet[BTH].compute_icrc(b"")
    if actual != expected:
        sys.exit(f"packet {number}: the ICRC is {actual.hex()}, not {expected.hex()}")
    return packet.src, packet[BTH].opcode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture")
    parser.add_argument("--min-packets", type=int, required=True)
    parser.add_argument("--flip-bit-in", type=int, metavar="N", help="damage packet N first")
    args = parser.parse_args()

    seen = Counter(
        check_frame(number, flip_bit(frame) if number == args.flip_bit_in else frame)
        for number, (frame, _) in enumerate(RawPcapReader(args.capture), start=1)
    )
    if seen.total() < args.min_packets:
        sys.exit(f"only {seen.total()} packets were captured")
    if len({sender for sender, _ in seen}) != 2:
        sys.exit("the capture does not have two senders")
    if missing := REQUIRED_OPCODES.keys() - {opcode for _, opcode in seen}:
        sys.exit(f"the capture lacks {', '.join(REQUIRED_OPCODES[code] for code in missing)}")
    print(f"{seen.total()} ICRCs agree with scapy")


if __name__ == "__main__":
    main()
