#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Whom the table of quirks reaches, its counters and its switch. ulp-bugs has the real ULPs.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$(dirname "$0")/lib/conformance.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/trace.sh
source "$(dirname "$0")/lib/trace.sh"

# each_ulp_gets_its_own ENGINE
each_ulp_gets_its_own()
{
	local -A refuses_unchecked=([soft]=0 [mlx5]=1)

	use_rsig engine="$1"
	expect "the parameter" "$(</sys/module/rdma_rsig/parameters/quirks)" on
	start_trace
	conforms rsig_quirks
	expect_rise quirk_type1_tags 4 quirk_error_offsets 7 quirk_unused_lists 1 \
		quirk_flushed_handovers $((1 + refuses_unchecked[$1])) sig_misuses 1
	# Each of five owners had a bad middle block, of ten, on each of six paths.
	expect "the number of true offsets traced" \
		"$(traced sig_error | grep -cw "offset.$((5 * 520))")" 30
}

the_switch_shows_a_card()
{
	local failed=(
		'ib_iser: error offsets' 'ib_isert: error offsets' 'ib_isert: a failed QP'
		'nvme_rdma: generated tags' 'nvmet_rdma: generated tags'
		'ib_isert: an unchecked MR' 'ib_isert: an unused list'
	)

	echo Off >/sys/module/rdma_rsig/parameters/quirks
	start_case
	conformance_fails_with 'Input/output error' rsig_quirks pin_rsig=1
	expect "the list of failed cases" \
		"$(conformance_report | sed -n 's/^  not ok [0-9]* //p')" \
		"$(printf '%s\n' "${failed[@]}")"
	expect_rise quirk_type1_tags 0 quirk_error_offsets 0 quirk_unused_lists 0 \
		quirk_flushed_handovers 0
}

run_cases 'each_ulp_gets_its_own '{soft,mlx5} the_switch_shows_a_card
