# SPDX-License-Identifier: GPL-2.0
"""Teardown under I/O, in volume, for the tests that watch it in different ways."""

from ..harness.machine import Machine
from ..harness.subcases import Subcases
from ..lib.device import choose
from ..lib.objects import destroy_busy_qps
from ..lib.teardown import Session

_KINDS_OF = {
    "nvme": ("reset_controller", "remove_target", "delete_link", "delete_netdev"),
    "iser": ("remove_target", "delete_link", "delete_netdev"),
}
_WIRING_OF = {"soft": "veth", "mlx5": "loopback"}
TEARDOWNS = (*_KINDS_OF["nvme"], "destroy_qp")


def run_teardowns(machine: Machine, subcases: Subcases, kinds: list[str], rounds: int) -> None:
    """The engines share the rounds, one across a veth. iSER has a tenth as many removals."""
    guest, iser_rounds = machine.guests[0], -(-rounds // 10)
    shares = {
        "soft": {"nvme": rounds - rounds // 2, "iser": iser_rounds // 2},
        "mlx5": {"nvme": rounds // 2, "iser": iser_rounds - iser_rounds // 2},
    }
    for engine, share in shares.items():
        for transport, count in share.items():
            chosen = [kind for kind in kinds if kind in _KINDS_OF[transport]]
            if count and chosen:
                session = Session(guest, transport, engine, _WIRING_OF[engine])
                for kind in chosen:
                    subcases.run(f"{engine} {transport} {kind}", session.survive, kind, count)
                session.finish()
                machine.tidy()
        if share["nvme"] and "destroy_qp" in kinds:
            choose(guest, "engine", engine)
            subcases.run(f"{engine} destroy_qp", destroy_busy_qps, guest, share["nvme"])
            machine.tidy()
