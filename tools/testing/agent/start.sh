#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The script of a guest that the harness drives.

# Else Python gives every program a locale, which that then loads over 9p.
export PYTHONCOERCECLOCALE=0
port=(/dev/vport*p2)
cd "$RSIG_SRC/tools" && exec python3 -S -m testing.agent 3 3<>"${port[0]}"
