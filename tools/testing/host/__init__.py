# SPDX-License-Identifier: GPL-2.0
"""The tests that need the host, two guests, or a guest with settings of its own."""
