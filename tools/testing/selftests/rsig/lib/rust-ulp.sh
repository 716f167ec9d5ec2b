# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs the suites of modules/rust_ulp.

declare -A suites=(
	[connections]=0 [messages]=1 [signatures]=2 [idle]=3 [busy]=4 [arrival]=5 [forget]=6
	[counters]=7 [no_counters]=8 [counter_removal]=9
	[immediate_sends]=10 [immediate_writes]=11 [srqs]=12 [srq_removal]=13 [wire]=14
	[ranges]=20 [rsig_ranges]=21
)

# suite_passes SUITE NUMBER_OF_CASES
suite_passes()
{
	modprobe rust_ulp_test suite="${suites[$1]}"
	rmmod rust_ulp_test
	expect "the number of passed cases" "$(count_logged '^rust_ulp_test: ok ')" "$2"
}
