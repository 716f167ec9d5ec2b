# SPDX-License-Identifier: GPL-2.0
"""A host without PI, on rxe, uses a protected namespace, for which nvmet makes the tuples."""

import errno
import re
from collections.abc import Sequence

from ..harness.guest import Guest
from .blocks import protect
from .device import choose
from .disk import MIB, Disk, connect, failing_with
from .link import cable
from .medium import Namespace

ONE_AT, MANY_AT, ROTTEN_AT = MIB, 2 * MIB, 3 * MIB
MANY = 16


class PlainHost:
    """It has written one block and many, and the medium has a rotten one."""

    def __init__(self, pair: Sequence[Guest], quirks: str) -> None:
        choose(pair[0], "quirks", quirks)
        link = cable(pair, 1500, ("rsig", "rxe"))
        self.disk: Disk = connect(link, "nvme")
        disk, backing, self._quirks = self.disk, self.disk.backing, quirks

        # Four units of 16 bytes are the command alone: nvmet offers no inline data.
        assert re.search(r"^ioccsz +: 4$", disk.guest.run("nvme id-ctrl", disk.path), re.M)
        (size,) = (
            pair[0].read_each("/sys/kernel/config/nvmet/ports/*/param_inline_data_size").values()
        )
        assert int(size) >= 4096

        # Its tuple has the right reference tag, and the guard of a block of zeroes.
        self._rotten = protect(bytes(512), ROTTEN_AT // 512)._replace(data=b"rotten".rjust(512))
        assert Namespace(backing).write(ROTTEN_AT // 512, [self._rotten]) == 0
        with backing.failing_with(errno.EILSEQ, "sct 0x2 / sc 0x82"):
            backing.read(ROTTEN_AT, 512)

        self._meter = link.meter()
        one, self.many = disk.write_random(ONE_AT, 512), disk.write_random(MANY_AT, MANY * 512)
        disk.expect_data(ONE_AT, one)
        disk.expect_data(MANY_AT, self.many)
        backing.expect_data(ONE_AT, one)

    def _expect_counters(self) -> None:
        self._meter.expect(sig_blocks_generated=1 + MANY)
        self.disk.link.expect_sound_transport(self._meter)
        for quirk in "quirk_type1_tags", "quirk_added_checks":
            assert bool(self._meter[quirk]) == (self._quirks == "on")

    def expect_right_tags_and_checks(self) -> None:
        with failing_with(errno.EILSEQ):
            self.disk.read(ROTTEN_AT, 512)
        # QEMU checks the tuples of each read.
        self.disk.backing.expect_data(MANY_AT, self.many)
        assert self._meter["sig_guard_errors"] >= 1
        self._meter.expect(sig_reftag_errors=0)
        self._expect_counters()

    def expect_wrong_tags_and_no_checks(self) -> None:
        backing = self.disk.backing
        self.disk.expect_data(ROTTEN_AT, self._rotten.data)
        backing.expect_data(MANY_AT, self.many[:512])
        with backing.failing_with(errno.EILSEQ, "sct 0x2 / sc 0x84"):
            backing.read(MANY_AT + 512, 512)
        self._meter.expect(sig_blocks_checked=0)
        self._expect_counters()
