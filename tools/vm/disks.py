# SPDX-License-Identifier: GPL-2.0
"""The guest's NVMe controller and the images behind its namespaces."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

SERIAL = "rsig-pi"
CAPACITY = 64 << 20
TUPLE_SIZE = 8


@dataclass(frozen=True)
class Namespace:
    nsid: int
    block_size: int
    pi_type: int  # 0: no protection information
    guard_bits: int = 16
    spare_size: int = 0  # of the metadata outside the tuple
    tuple_first: bool = False
    capacity: int = CAPACITY
    detached: bool = False

    @property
    def tuple_size(self) -> int:
        return {16: TUPLE_SIZE, 64: 16}[self.guard_bits] if self.pi_type else 0

    @property
    def metadata_size(self) -> int:
        return self.tuple_size + self.spare_size

    def image(self, folder: Path) -> Path:
        return folder / f"nvme-ns{self.nsid}.img"

    def format(self, folder: Path) -> None:
        """Write an empty image: all data blocks, then the metadata of each.

        As on a freshly formatted drive, the tuples are all ones, which
        switches checking off until the block is written.
        """
        with self.image(folder).open("wb") as image:
            image.truncate(self.capacity)
            image.seek(self.capacity)
            image.write(b"\xff" * (self.capacity // self.block_size * self.metadata_size))

    def qemu_options(self, folder: Path) -> list[str]:
        drive = f"ns{self.nsid}"
        return [
            "-drive",
            f"id={drive},if=none,format=raw,cache=unsafe,file={self.image(folder)}",
            "-device",
            f"nvme-ns,drive={drive},nsid={self.nsid},"
            f"logical_block_size={self.block_size},physical_block_size={self.block_size},"
            f"ms={self.metadata_size},mset=0,pi={self.pi_type},"
            f"pif={2 if self.guard_bits == 64 else 0},pil={int(self.tuple_first)},"
            f"detached={'on' if self.detached else 'off'}",
        ]


NAMESPACES = (
    Namespace(nsid=1, block_size=512, pi_type=1),
    Namespace(nsid=2, block_size=4096, pi_type=1),
    Namespace(nsid=3, block_size=512, pi_type=3),
    Namespace(nsid=4, block_size=4096, pi_type=3),
    Namespace(nsid=5, block_size=512, pi_type=0),
    Namespace(nsid=6, block_size=512, pi_type=2),
)

# No ULP has these formats. Until they are attached, no guest spends time on them.
_detached = partial(Namespace, capacity=1 << 20, detached=True)
DETACHED = (
    _detached(nsid=7, block_size=4096, pi_type=1, guard_bits=64),
    _detached(nsid=8, block_size=512, pi_type=2, guard_bits=64),
    _detached(nsid=9, block_size=4096, pi_type=3, guard_bits=64),
    _detached(nsid=10, block_size=4096, pi_type=2, guard_bits=64, spare_size=48),
    _detached(nsid=11, block_size=4096, pi_type=1, guard_bits=64, spare_size=48, tuple_first=True),
    _detached(nsid=12, block_size=512, pi_type=1, spare_size=8),
    _detached(nsid=13, block_size=4096, pi_type=2, spare_size=56, tuple_first=True),
)


def format_all(folder: Path) -> None:
    for namespace in NAMESPACES + DETACHED:
        namespace.format(folder)


def qemu_options(folder: Path) -> list[str]:
    options = ["-device", f"nvme,serial={SERIAL}"]
    for namespace in NAMESPACES + DETACHED:
        options += namespace.qemu_options(folder)
    return options
