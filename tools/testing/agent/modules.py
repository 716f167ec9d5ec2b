# SPDX-License-Identifier: GPL-2.0
"""Unloads modules without starting a program."""

import os

from .system_calls import address_of, system_call

_DELETE_MODULE = 176


def unload(module: str) -> None:
    """Those that use it go first."""
    if os.path.exists(f"/sys/module/{module}"):
        for holder in os.listdir(f"/sys/module/{module}/holders"):
            unload(holder)
        name = bytearray(module.encode() + b"\0")
        system_call(_DELETE_MODULE, address_of(name), os.O_NONBLOCK)
