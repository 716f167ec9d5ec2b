# SPDX-License-Identifier: GPL-2.0
"""The benchmarks. run.sh is the way in."""
