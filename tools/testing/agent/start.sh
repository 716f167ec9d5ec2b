#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The script of a guest that the harness drives.

port=(/dev/vport*p2)
cd "$RSIG_SRC/tools" && exec python3 -S -m testing.agent 3 3<>"${port[0]}"
