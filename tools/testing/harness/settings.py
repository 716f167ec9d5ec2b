# SPDX-License-Identifier: GPL-2.0
"""The settings that single tests take."""

import os
import re
import shlex
from collections.abc import Sequence


def setting(name: str, default: str) -> str:
    """It comes from APPEND, or else from make's command line or the environment."""
    appended = dict(word.partition("=")[::2] for word in shlex.split(os.environ.get("APPEND", "")))
    return appended.get(name) or os.environ.get(name) or default


def number(name: str, default: int, least: int = 1) -> int:
    text = setting(name, str(default))
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
        raise ValueError(f"{name} must be a number, and at least {least}, not '{text}'")
    return int(text)


def some_of(name: str, known: Sequence[str]) -> list[str]:
    """Commas or spaces separate them. The default is all."""
    chosen = setting(name, " ".join(known)).replace(",", " ").split()
    if not chosen or not set(chosen) <= set(known):
        raise ValueError(f"{name} must name some of: {' '.join(known)}")
    return chosen
