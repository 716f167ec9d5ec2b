# SPDX-License-Identifier: GPL-2.0
"""Check a file of LIO's fileio against its .protection file, with ISA-L's CRC.

Only a block of zeroes may be marked as unchecked. Prints how many are not so marked.
"""

import argparse
import ctypes
import struct
import sys
from pathlib import Path

UNCHECKED = (0xFFFF, 0xFFFF, 0xFFFFFFFF)

crc16_t10dif = ctypes.CDLL("libisal.so.2").crc16_t10dif
crc16_t10dif.argtypes = (ctypes.c_uint16, ctypes.c_char_p, ctypes.c_uint64)
crc16_t10dif.restype = ctypes.c_uint16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("pi_type", type=int, choices=(1, 3))
    parser.add_argument("block_size", type=int)
    args = parser.parse_args()

    data, size = args.file.read_bytes(), args.block_size
    tuples = list(struct.iter_unpack(">HHI", Path(f"{args.file}.protection").read_bytes()))
    if len(tuples) * size != len(data):
        sys.exit(f"{len(tuples)} tuples do not fit {len(data)} bytes")

    checked, zeroes = 0, bytes(size)
    for lba, found in enumerate(tuples):
        block = data[lba * size : (lba + 1) * size]
        if found == UNCHECKED and block == zeroes:
            continue
        wanted = (crc16_t10dif(0, block, size), 0, lba if args.pi_type == 1 else found[2])
        if found != wanted:
            sys.exit(f"block {lba} has the tuple {found}, not {wanted}")
        checked += 1
    print(checked)


if __name__ == "__main__":
    main()
