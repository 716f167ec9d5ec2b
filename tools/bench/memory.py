# SPDX-License-Identifier: GPL-2.0
"""The memory of an nvmet PI queue.

All that further connections take on the target is charged to their I/O queues, so this is an
upper bound for rsig's share.
"""

import re
from collections.abc import Iterator, Sequence

from testing.harness.guest import Guest
from testing.lib.disk import CONTROLLERS, NQN, connect
from testing.lib.link import cable

from .result import Result

BUDGET_MIB = 16


def kernel_kib(guest: Guest) -> int:
    sizes = re.findall(r"(?:SUnreclaim|VmallocUsed): +(\d+)", guest.read("/proc/meminfo"))
    return sum(map(int, sizes))


def io_queues(guest: Guest) -> int:
    """Each controller's count includes its admin queue."""
    return sum(int(count) - 1 for count in guest.read_each(f"{CONTROLLERS}/queue_count").values())


def measure(pair: Sequence[Guest]) -> Iterator[Result]:
    (target, initiator), link = pair, cable(pair, 1500)
    connect(link, "nvme")
    kib, queues = kernel_kib(target), io_queues(initiator)
    for _ in range(4):
        initiator.run(
            f"nvme connect --transport rdma --traddr {link.address} --duplicate-connect"
            f" --nqn {NQN} --keep-alive-tmo 60"
        )
    each = (kernel_kib(target) - kib) // (io_queues(initiator) - queues)
    case, budget = f"nvmet PI queue: {each} KiB", f"{BUDGET_MIB} MiB"
    yield Result("Memory", case, "/GiB", budget, [(1 << 20) // each], [1024 // BUDGET_MIB], 1)
