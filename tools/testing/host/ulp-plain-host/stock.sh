#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In two guests with the stock modules.

# shellcheck source=tools/testing/host/ulp-plain-host/session.sh
source "$(dirname "$0")/session.sh"

host_with_pi_reads_it()
{
	connect nvme
	expect_format 1
	mark_counters
	expect_data "$disk" "$many_blocks_at" "$SHARED/many"
	expect_blocks_protected "$many_blocks"
	rsig-disk down nvme
}

session on right
on_target host_with_pi_reads_it
session off wrong
