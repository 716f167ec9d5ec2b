# SPDX-License-Identifier: GPL-2.0
"""The engine, link and disk of a case. Parametrizing a fixture's name replaces its default."""

import pytest

from ..harness.guest import Guest
from ..harness.subcases import Subcases
from .conformance import Conformance
from .device import ENGINES, Device, choose, reload_rsig
from .disk import TRANSPORTS, Disk, Medium, connect
from .link import WIRINGS, Link, loopback

each_engine = pytest.mark.parametrize("engine", ENGINES)
each_transport = pytest.mark.parametrize("transport", TRANSPORTS)
each_wiring = pytest.mark.parametrize("wiring", WIRINGS)
on_mlx5 = pytest.mark.parametrize("engine", ["mlx5"])
on_loopback = pytest.mark.parametrize("wiring", ["loopback"])
# For a case that looks for rsig's warnings, which share a rate limit.
with_fresh_module = pytest.mark.usefixtures("fresh_module")


@pytest.fixture
def engine() -> str:
    return "soft"


@pytest.fixture
def wiring() -> str:
    return "veth"


@pytest.fixture
def transport() -> str:
    return "nvme"


@pytest.fixture
def medium() -> Medium:
    return Medium()


@pytest.fixture
def fresh_module(guest: Guest) -> None:
    reload_rsig(guest)


@pytest.fixture
def rsig(guest: Guest, engine: str) -> Guest:
    """The guest, in which new devices get the case's engine."""
    choose(guest, "engine", engine)
    return guest


@pytest.fixture
def link(rsig: Guest, wiring: str) -> Link:
    return WIRINGS[wiring](rsig)


@pytest.fixture
def device(rsig: Guest) -> Device:
    """A loopback, for the modules that connect QPs of one port."""
    return loopback(rsig).target


@pytest.fixture
def disk(link: Link, transport: str, medium: Medium) -> Disk:
    """It is protected, and must keep its connection."""
    disk = connect(link, transport, medium=medium)
    disk.keep_connection()
    return disk


@pytest.fixture
def conformance(subcases: Subcases) -> Conformance:
    return Conformance(subcases)
