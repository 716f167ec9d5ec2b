# SPDX-License-Identifier: GPL-2.0
"""What the tests and the benchmarks know of rsig: its devices, links, disks and test modules."""
