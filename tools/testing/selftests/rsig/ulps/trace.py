# SPDX-License-Identifier: GPL-2.0
"""What the kernel did during an I/O, from tracepoints and from kprobes on the ULPs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TRACING = Path("/sys/kernel/tracing")
_LINE = re.compile(r" [0-9.]+: (\w+): (.*)")
_FIELD = re.compile(r"(\w+)=([^ ,()]+)")

_TRACEPOINTS = {
    "iser": ["scsi/scsi_dispatch_cmd_done"],
    "nvme": ["nvme/nvme_complete_rq"],
}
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

type Event = dict[str, str]


def _control_kprobes(line: str) -> None:
    # open() would seek, which the file refuses, or truncate, which removes every probe.
    fd = os.open(_TRACING / "kprobe_events", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(fd, line.encode())
    finally:
        os.close(fd)


class Trace:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    def take(self) -> dict[str, list[Event]]:
        """Return the events since the last call, by name."""
        text = b""
        with suppress(BlockingIOError):
            while chunk := os.read(self._pipe, 1 << 16):
                text += chunk
        events: dict[str, list[Event]] = {}
        for name, fields in _LINE.findall(text.decode()):
            events.setdefault(name, []).append(dict(_FIELD.findall(fields), text=fields))
        return events


@contextmanager
def tracing(transport: str) -> Iterator[Trace]:
    for name, probe in _KPROBES[transport].items():
        _control_kprobes(f"p:ulps/{name} {probe}")
    events = ["ulps", "rsig/rsig_handover", "rsig/rsig_sig_error", *_TRACEPOINTS[transport]]
    switches = [_TRACING / "events" / event / "enable" for event in events]
    pipe = os.open(_TRACING / "trace_pipe", os.O_RDONLY | os.O_NONBLOCK)
    try:
        for switch in switches:
            switch.write_text("1")
        yield Trace(pipe)
    finally:
        os.close(pipe)
        for switch in switches:
            switch.write_text("0")
        _control_kprobes("-:ulps/")
