#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest with the modules of samples/fixes.

cd "$RSIG_SRC/tools/testing/selftests/rsig" && exec python3 -u -m ulps.fixes
