#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Choosing an engine, conformance on mlx5, and the rules on which the engines differ.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$(dirname "$0")/lib/conformance.sh"

parameter=/sys/module/rdma_rsig/parameters/engine
complaint='^rdma_rsig: engine must be one of: soft mlx5$'

# Each case of the group rsig_misuse that breaks a rule: the rule, and how it fails on mlx5.
misuses=(
	'a valid MR can be registered again'
	'invalidate the key before the next handover'
	'completed with "memory bind operation error"'

	'an error outlives its key'
	'check the status before changing the key'
	'err_type is 0 '

	'an unchecked error outlives reuse'
	'check the status before the next handover'
	'ib_post_send(*) is -22 '

	'an unused protection list is ignored'
	'map no protection list for memory without tuples'
	'ib_post_send(*) is -22 '

	'a second error is reported'
	'expect one error report for each handover'
	'fail_status is 0 *with the second transfer'

	'handovers can fill the send queue'
	'leave send-queue room for scattered handovers'
	'ib_post_send(*) is -12 *with 15 handovers of many entries'

	'a handover overtakes a waiting SEND'
	'give the peer a key only after its handover'
	'completed with "remote access error"*WRITE'

	'the request chooses the key'
	"post a handover with the MR's own key"
	'completed with "local protection error"'
)
rules=$((${#misuses[@]} / 3))
rule_line="rdma_rsig: $link: a consumer breaks a rule of mlx5:"

select_engine()
{
	printf %b "$1" >"$parameter"
}

loading_refuses_another_engine()
{
	mark_kernel_log
	fails_with 'Invalid argument' modprobe rdma_rsig engine=mlx4
	expect_logged "$complaint"
	[[ ! -e /sys/module/rdma_rsig ]]
	[[ $(modinfo --field parm rdma_rsig) == *engine:*soft*mlx5* ]]
}

the_default_is_soft()
{
	# shellcheck disable=SC2119 # no parameters
	use_rsig
	expect "the parameter" "$(<"$parameter")" soft
	expect_engine soft
}

a_link_keeps_the_engine_that_it_was_added_with()
{
	select_engine mlx5
	ip link add other type dummy
	rdma link add rsig1 type rsig netdev other
	expect_engine soft
	select_engine soft
	link=rsig1 expect_engine mlx5
	rdma link delete rsig1
}

case_and_newlines_are_ignored()
{
	select_engine 'MLX5\n'
	expect "the parameter" "$(<"$parameter")" mlx5
	select_engine 'Soft'
	expect "the parameter" "$(<"$parameter")" soft
}

writing_refuses_another_engine()
{
	local value values=(mlx mlx55 'soft mlx5' '\n' '\xff')

	select_engine mlx5
	mark_kernel_log
	for value in "${values[@]}"; do
		fails_with 'Invalid argument' select_engine "$value"
	done
	expect "the number of complaints" "$(count_logged "$complaint")" "${#values[@]}"
	expect "the parameter" "$(<"$parameter")" mlx5
}

# expect_misuses ok|'not ok': each case ended so, after its rule was logged.
expect_misuses()
{
	local index line said=
	local -A said_in

	while IFS= read -r line; do
		said+=$line$'\n'
		if [[ $line =~ ^rdma_conformance:\ {3}$1\ [0-9]+\ (.*) ]]; then
			said_in[${BASH_REMATCH[1]}]=$said
			said=
		fi
	done < <(logged)

	for ((index = 0; index < ${#misuses[@]}; index += 3)); do
		said=${said_in[${misuses[index]}]:-}
		[[ $said == *"$rule_line ${misuses[index + 1]}"$'\n'* ]] ||
			fail "'${misuses[index]}' is not '$1' with its rule: $said"
		# shellcheck disable=SC2053 # a pattern
		[[ $1 == ok || $said == *${misuses[index + 2]}* ]] ||
			fail "'${misuses[index]}' fails in another way: $said"
	done
	expect "the number of rules logged" "$(count_logged "^$rule_line")" "$rules"
}

soft_forgives_counts_and_names_each_misuse()
{
	conforms rsig_misuse
	expect_misuses ok
	# The unchecked error is checked in the end, under a later key.
	expect_rise sig_misuses $((rules + 1)) qp_errors 0
}

soft_names_a_rule_only_once()
{
	conforms rsig_misuse
	expect_not_logged "^$rule_line"
	expect_rise sig_misuses $((rules + 1))
}

conformance_broke_no_rule()
{
	expect_engine mlx5
	broke_no_rule_of_mlx5
}

mlx5_fails_counts_and_names_each_misuse()
{
	mark_counters
	mark_kernel_log
	conformance_fails_with 'Input/output error' rsig_misuse pin_rsig=1
	expect_misuses 'not ok'
	expect "the number of failed cases" "$(count_logged '^rdma_conformance:   not ok ')" "$rules"
	expect_rise sig_misuses "$rules"
}

cases=(
	loading_refuses_another_engine
	the_default_is_soft
	a_link_keeps_the_engine_that_it_was_added_with
	case_and_newlines_are_ignored
	writing_refuses_another_engine
	soft_forgives_counts_and_names_each_misuse
	soft_names_a_rule_only_once
)
add_conformance_cases engine=mlx5
run_cases "${cases[@]}" \
	'conforms_block_for_block rsig_matrix' \
	'conforms_and_names_each_cause rsig_refusals' \
	'conforms rsig_choices,rsig_recovery' \
	conformance_broke_no_rule \
	mlx5_fails_counts_and_names_each_misuse
