# SPDX-License-Identifier: GPL-2.0
"""The tests that need one ordinary guest, and nothing of the host. kselftest can run them too."""
