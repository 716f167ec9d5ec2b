# SPDX-License-Identifier: GPL-2.0
"""What runs in a guest: a server that calls functions for the harness, and those functions.

Python is slow under emulation, so these only make system calls. The judging is the host's.
"""
