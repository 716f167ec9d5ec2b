# SPDX-License-Identifier: GPL-2.0
"""The mistakes that the Rust APIs turn into compiler errors.

It takes each folder of modules/ whose source has "cfg(mistakes)". That must compile as it is,
and with "--cfg mistakes" give just the errors that its comments "// error..." begin.
"""

import re
from pathlib import Path

import pytest

from ..harness.commands import Result
from ..harness.host import CHECKOUT, Host, copy_modules

SOURCES = (CHECKOUT / "tools/testing/selftests/rsig/modules").glob("*/*.rs")
MODULES = sorted({path.parent for path in SOURCES if "cfg(mistakes)" in path.read_text()})

pytestmark = pytest.mark.parametrize("module", MODULES, ids=lambda module: module.name)


def build(host: Host, module: Path, options: str) -> Result:
    copy = copy_modules(module, host.folder.name)
    with (copy / "Kbuild").open("a") as kbuild:
        kbuild.write(f"rustflags-y += {options}\n")
    return host.attempt("make", f"MODULES={copy}")


def test_the_twins_compile(host, module):
    result = build(host, module, "-Dwarnings")
    assert result.status == 0, result.text


def test_each_mistake_gives_its_error_and_no_other(host, module):
    result = build(host, module, "--cfg mistakes --error-format=short -Awarnings")
    assert result.status and "the build of" in result.errors

    expected = [
        (path.name, number, match[1])
        for path in module.rglob("*.rs")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := re.search("// (error.*)", line))
    ]
    found = re.findall(r"([^/\s]+\.rs):(\d+):\d+: (error.*)", result.text)
    actual = [(name, int(number), message) for name, number, message in found]
    assert expected
    assert sorted(each[:2] for each in actual) == sorted(each[:2] for each in expected), result.text
    for (*_, message), (*_, start) in zip(sorted(actual), sorted(expected), strict=True):
        assert message.startswith(start)
