# SPDX-License-Identifier: GPL-2.0
"""The verbs of an unprivileged program, where stock programs do not go."""

import pytest

from ..harness.guest import Guest
from ..lib.link import Link
from ..lib.unprivileged import (
    REMOVALS,
    delete_netdev,
    remove_under_traffic,
    run_group,
    user_link,
    while_waiting,
)

SIGNS_OF_LOSS = {"rc": "duplicate_pkts", "uc": "dropped_uc_messages"}


@pytest.fixture
def link(rsig: Guest) -> Link:
    return user_link(rsig)


@pytest.mark.parametrize("group", ["queues", "memory", "multicast"])
def test_group(link, subcases, group):
    run_group(link, subcases, group)


@pytest.mark.parametrize("kind", SIGNS_OF_LOSS)
def test_under_loss(guest, link, subcases, kind):
    for device in link.devices:
        # netem would drop a batch as a whole.
        guest.run(f"ip link set {device.netdev} gso_max_segs 1")
        device.tc("qdisc add", "root netem loss 10% seed 1")
    meter = link.meter()
    run_group(link, subcases, f"lossy-{kind}")
    assert meter.at(link.target)[SIGNS_OF_LOSS[kind]] >= 1


@pytest.mark.parametrize("removal", REMOVALS)
def test_removal_is_announced(link, removal):
    remove_under_traffic(link, removal)


def test_loss_of_the_netdev_flushes(link):
    with while_waiting(link, "flush"):
        delete_netdev(link)
