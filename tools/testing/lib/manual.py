# SPDX-License-Identifier: GPL-2.0
"""The commands of the manual."""

import re
import textwrap

from ..harness.host import CHECKOUT


def blocks(page: str, *names: str) -> str:
    """Returns the code blocks that have these names."""
    text = (CHECKOUT / f"Documentation/{page}.rst").read_text()
    commands = ""
    for name in names:
        match = re.search(rf"^   :name: {name}\n((?:\n|   .*\n)+)", text, re.M)
        assert match and match[1].strip(), f"{page}.rst has no block named {name}"
        commands += textwrap.dedent(match[1])
    return commands
