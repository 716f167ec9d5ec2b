# SPDX-License-Identifier: GPL-2.0
"""A host without PI on a protected NVMe-oF namespace, whose tuples nvmet makes and strips."""

from ..lib.disk import connect
from ..lib.link import Link
from ..lib.plain_host import MANY, MANY_AT, PlainHost


def test_right_by_default_and_for_a_host_with_pi(pair):
    plain = PlainHost(pair, quirks="on")
    plain.expect_right_tags_and_checks()
    plain.disk.disconnect()

    target = plain.disk.link.target
    disk = connect(Link(target, target), "nvme")
    meter = disk.link.meter()
    disk.expect_data(MANY_AT, plain.many)
    disk.expect_blocks_protected(meter, MANY)


def test_wrong_without_the_quirks(pair):
    PlainHost(pair, quirks="off").expect_wrong_tags_and_no_checks()
