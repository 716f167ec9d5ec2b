#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A host without PI on a protected NVMe-oF namespace, for which nvmet makes and strips the tuples.
# shellcheck disable=SC2317 # run_cases calls the cases

source "$RSIG_SRC/tools/testing/host-lib.sh"

right_by_default_and_wrong_without_the_quirks()
{
	rsig_make vm2 SCRIPT="$RSIG_SRC/tools/testing/host/ulp-plain-host/stock.sh"
}

run_cases right_by_default_and_wrong_without_the_quirks
