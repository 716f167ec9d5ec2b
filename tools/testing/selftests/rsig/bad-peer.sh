#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A peer that forges packets gets the right answer or none, and harms nothing. One
# without signatures meets the tuples on the wire.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$(dirname "$0")/lib/conformance.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/peer.sh
source "$(dirname "$0")/lib/peer.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/tap.sh
source "$(dirname "$0")/lib/tap.sh"

first_numbers=$(mktemp)

# Prints what rsig or the RDMA core has logged since the mark.
complaints()
{
	logged | awk '/rsig|ib_|infiniband|MAD/ && !/^rdma_conformance: /'
}

# withstands GROUP: and without a word in the log.
withstands()
{
	conforms "$1" tap="$tap"
	expect "the log" "$(complaints | sed -n 1,3p)" ''
}

# The kernel's rate limit lets ten lines through every five seconds.
logs_only_some_failed_qps()
{
	local start=$SECONDS lines

	conforms rsig_naks,rsig_responses tap="$tap"
	expect "the rest of the log" "$(complaints | sed '/QP 0x[0-9a-f]* has failed: /d')" ''
	lines=$(count_logged 'QP 0x[0-9a-f]* has failed: ')
	expect_at_least "the number of failed QPs" "$(rise_of qp_errors)" 100
	expect_at_least "the number of lines about them" "$lines" 1
	expect_at_least "the rate limit" $((10 * ((SECONDS - start) / 5 + 2))) "$lines"
}

# Also from one load of the module to the next.
numbers_are_not_guessable()
{
	conforms rsig_guessing
	expect "the number of first numbers" "$(count_logged '# the first ')" 3
	conformance_report | grep '# the first ' >>"$first_numbers"
	expect "what has repeated" "$(sort "$first_numbers" | uniq -d)" ''
}

rxe_reads_and_writes_tuples()
{
	add_peer rxe
	conforms_block_for_block remote_pi peer=peer0
}

overflow_is_counted()
{
	conforms queues
	expect_rise qp_errors 1
	expect_at_least "the rise of cq_overflows" "$(rise_of cq_overflows)" 1
	expect "the number of warnings" "$(count_logged 'a CQ has overflowed')" 1
}

run_cases \
	'use_tap mlx5' \
	numbers_are_not_guessable \
	logs_only_some_failed_qps \
	'withstands rsig_drops' \
	rxe_reads_and_writes_tuples \
	'use_tap soft' \
	numbers_are_not_guessable \
	overflow_is_counted \
	logs_only_some_failed_qps \
	'withstands rsig_drops' \
	'withstands rsig_mads' \
	'withstands rsig_floods' \
	rxe_reads_and_writes_tuples
