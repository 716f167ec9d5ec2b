#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest of "make vm": runs the tests of tools/testing/guest, or those that are named.
#
#   rsig.sh [NAME[:CASE]...]

if [[ $(tr -d '\0' </proc/1/cmdline) != */tools/guest/init* ]]; then
	echo "1..0 # SKIP these tests wipe disks and netdevs, so they need a guest of 'make vm'"
	exit 4
fi

results=$OUT/kselftest
mkdir -p "$results"
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python3 -m pytest "$RSIG_SRC/tools/testing/guest" \
	--this-guest "${@/#/--test=}" --results="$results" 3>&1 >"$results/pytest.log"
