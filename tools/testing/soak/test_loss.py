# SPDX-License-Identifier: GPL-2.0
"""Protected NVMe-oF and iSER in volume, on each engine, over the bad network of "network"."""

from ..harness.settings import number
from ..lib.bad_network import survive_bad_network
from ..lib.device import choose
from ..lib.fixtures import each_engine, each_transport

MEBIBYTES, ERRORS = number("LOSS_MIB", 16), number("LOSS_ERRORS", 20)


@each_transport
@each_engine
def test_survives_a_bad_network(pair, engine, transport):
    for guest in pair:
        choose(guest, "engine", engine)
    survive_bad_network(pair, transport, MEBIBYTES, ERRORS)
