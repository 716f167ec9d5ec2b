# SPDX-License-Identifier: GPL-2.0
"""A disk whose every I/O is one command, with an Outcome."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager

from .blocks import Block, data_of, protect
from .device import choose
from .disk import Disk, Medium, connect, expect_same
from .link import Link
from .outcome import Outcome
from .trace import Trace

# Where most cases put their blocks, how many, and which of them they damage.
LBA, COUNT, VICTIM = 1001, 4, 2

_TRACEPOINTS = {"iser": "scsi/scsi_dispatch_cmd_done", "nvme": "nvme/nvme_complete_rq"}
_RESPONSE = "flags=wc->wc_flags:u32 key=wc->ex.invalidate_rkey:x32"
_KPROBES = {
    "iser": {
        "response": f"iser_task_rsp {_RESPONSE}",
        "command": "iser_post_send after_local_inv=tx_desc->inv_wr.next:x64 "
        "key=tx_desc->inv_wr.ex.invalidate_rkey:x32",
        "target_mapping": "rdma_rw_ctx_signature_init prot_entries=prot_sg_cnt:u32",
    },
    "nvme": {
        "response": f"nvme_rdma_recv_done {_RESPONSE}",
        "local_inv": "nvme_rdma_inv_rkey_done status=wc->status:u32",
    },
}


class TracedDisk(Disk):
    def __init__(
        self, link: Link, transport: str, medium: Medium, *options: str, quirks: str = "on"
    ) -> None:
        choose(link.target.guest, "quirks", quirks)
        path = connect(link, transport, *options, medium=medium).path
        super().__init__(link, transport, path, medium)
        self.keep_connection()
        self.stop_retries()
        events = ("rsig/rsig_handover", "rsig/rsig_sig_error", _TRACEPOINTS[transport])
        self.trace = Trace(self.guest, *events, kprobes=_KPROBES[transport])

    def _outcome_of(self, transfer: Callable[[], object]) -> Outcome:
        self.trace.take()
        error = 0
        try:
            transfer()
        except OSError as failure:
            error = failure.errno or -1
        return Outcome(self.transport, self.queue.split("/")[-1], error, self.trace.take())

    def new_blocks(self, lba: int = LBA, apptag: int = 0) -> list[Block]:
        size = self.medium.sector_size
        return [protect(random.randbytes(size), lba + index, apptag) for index in range(COUNT)]

    def write_blocks(self, lba: int, blocks: list[Block]) -> Outcome:
        """Writes their data. The tuples are the kernel's to make."""
        return self._outcome_of(lambda: self.write(lba * self.medium.sector_size, data_of(blocks)))

    def written_blocks(self, lba: int = LBA) -> list[Block]:
        blocks = self.new_blocks(lba)
        self.write_blocks(lba, blocks).expect_findings()
        return blocks

    def read_blocks(self, lba: int = LBA, count: int = COUNT) -> tuple[Outcome, bytes]:
        """A read that fails has no data."""
        size, data = self.medium.sector_size, bytearray()
        outcome = self._outcome_of(lambda: data.extend(self.read(lba * size, count * size)))
        return outcome, bytes(data)

    def expect_readable(self, blocks: list[Block], lba: int = LBA) -> None:
        outcome, data = self.read_blocks(lba, len(blocks))
        outcome.expect_findings()
        expect_same(data, data_of(blocks))

    def corrupting_write(
        self, field: str = "data", side: str = "send"
    ) -> AbstractContextManager[None]:
        return self.link.end(side, is_write=True).corrupting(field, side, VICTIM)

    def corrupting_read(
        self, field: str = "data", side: str = "send"
    ) -> AbstractContextManager[None]:
        return self.link.end(side, is_write=False).corrupting(field, side, VICTIM)
