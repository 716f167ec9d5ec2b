#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# rsig passes the conformance module, and a faulty device does not.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$(dirname "$0")/lib/conformance.sh"

after_failure()
{
	set_injector off
}

cpu_has()
{
	local flag

	for flag; do
		grep -qw "$flag" /proc/cpuinfo || return
	done
}

# The load's check has passed, so the cases before this have run on the path.
the_log_names_the_path_of_the_cpu()
{
	local path="the kernel's library"

	if [[ ! -e /sys/kernel/debug/kmemleak ]]; then
		! cpu_has avx2 pclmulqdq || path=AVX2
		! cpu_has avx2 pclmulqdq vpclmulqdq || path='wide AVX2'
		! cpu_has avx512bw gfni || path="(AVX-512|$path)"
	fi
	start_case
	remove_loopback_link
	use_rsig
	expect_logged "^rdma_rsig: guards are computed by $path\$"
}

the_library_conforms_too()
{
	start_case
	remove_loopback_link
	use_rsig guards=Library
	expect_logged "^rdma_rsig: guards are computed by the kernel's library\$"
	conforms_block_for_block checks,corruption
}

one_flipped_bit_fails_one_case()
{
	start_case
	set_injector guard receive block=0 times=1
	conformance_fails_with 'Input/output error' status
	expect_rise injected_errors 1
	expect_logged '^rdma_conformance:   # .*err_type is 0 '
	expect "the number of failed cases" "$(count_logged '^rdma_conformance:   not ok ')" 1
}

wrong_bytes_leave_pairs_uncovered()
{
	start_case
	set_injector data send
	conformance_fails_with 'Input/output error' matrix
	set_injector off
	expect_logged '^rdma_conformance:   # .*the wire: byte 0 '
	expect_logged '^rdma_conformance:   not ok 31 every feasible pair has passed'
}

refuses_bad_parameters()
{
	start_case
	conformance_fails_with 'no RDMA device is named none' queues device=none
	conformance_fails_with 'the port lacks the GID' queues gid_index=1000
	conformance_fails_with 'rsig_choices is unknown, or needs pin_rsig=1' rsig_choices
}

# All of the command for real cards but its build, which a guest is too slow for.
standalone()
{
	local module

	for module in rdma_rsig rdma_conformance; do
		mkdir -p "/tmp/built/$module"
		ln -sf "$(modinfo --filename "$module")" "/tmp/built/$module/$module.ko"
	done
	OUT=/tmp/built "$RSIG_SRC/tools/conformance.sh" --no-build "$@"
}

# Like a card and unlike rsig, rxe needs the right MAC address. It has no signatures.
the_command_tests_another_driver()
{
	local report link=rxe0

	link=rsig0 remove_loopback_link
	rmmod rdma_rsig
	add_loopback_link rxe
	fails_with 'rxe0 has no active port 2' standalone "$link" port=2

	report=$(standalone "$link" groups=regions,status)
	echo "$report"
	[[ $report == $'KTAP version 1\n1..2\n'*$'\nok 1 regions\n'*$'\nok 2 status # SKIP\n'* ]]
	[[ $report == *$'a plain MR joins scattered pages\n'* ]]
	[[ ! -e /sys/module/rdma_rsig && ! -e /sys/module/rdma_conformance ]]
}

cases=()
# shellcheck disable=SC2119 # no parameters: the default engine
add_conformance_cases
run_cases "${cases[@]}" \
	'conforms_block_for_block rsig_matrix' \
	'conforms_and_names_each_cause rsig_refusals' \
	'conforms rsig_choices,rsig_recovery' \
	broke_no_rule_of_mlx5 \
	'conforms rsig_misuse' \
	one_flipped_bit_fails_one_case \
	wrong_bytes_leave_pairs_uncovered \
	refuses_bad_parameters \
	the_log_names_the_path_of_the_cpu \
	the_library_conforms_too \
	the_command_tests_another_driver
