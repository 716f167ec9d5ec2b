# SPDX-License-Identifier: GPL-2.0
"""The long tests of "make soak"."""
