#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The script of a guest that the harness drives.

# A kernel may lack the feature.
[[ ! -v SCHED_FEATURE ]] || echo "$SCHED_FEATURE" 2>/dev/null >/sys/kernel/debug/sched/features

# Else Python gives every program a locale, which that then loads over 9p.
export PYTHONCOERCECLOCALE=0
port=(/dev/vport*p2)
cd "$RSIG_SRC/tools" && exec python3 -S -m testing.agent 3 3<>"${port[0]}"
