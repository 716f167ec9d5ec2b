# SPDX-License-Identifier: GPL-2.0
"""The tests. run.sh is the way in, and Documentation/testing.rst the guide."""
