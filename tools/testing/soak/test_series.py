# SPDX-License-Identifier: GPL-2.0
"""The quick tests on Linux 7.2, the other supported series."""

from ..harness.foreign_results import from_ktap


def test_quick_tests_pass_on_linux_7_2(host, subcases):
    result = host.attempt("make test-quick SERIES=7.2 KVER=")
    subcases.add(from_ktap(result.output), result.text[-10000:])
    assert result.status == 0
    logs = [path.read_bytes() for path in host.folder.glob("guest-*/dmesg.log")]
    assert logs and all(b"Linux version 7.2." in log for log in logs)
