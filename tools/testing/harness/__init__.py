# SPDX-License-Identifier: GPL-2.0
"""Chooses cases, gives them guests, and reports on them. It knows nothing of what they test."""
