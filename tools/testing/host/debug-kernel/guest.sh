#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Protected I/O, the loss of the netdev under it, and a corruption caught. Only this kernel checks
# alignment, which iSER's work requests lack. Loopback skips the skb code, so a veth follows.
# shellcheck disable=SC2317 # run_cases calls the cases

lib=$RSIG_SRC/tools/testing/selftests/rsig/lib
# shellcheck source=tools/testing/selftests/rsig/lib/teardown.sh
source "$lib/teardown.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/leaks.sh
source "$lib/leaks.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$lib/conformance.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/rust-ulp.sh
source "$lib/rust-ulp.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/tap.sh
source "$lib/tap.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/veth.sh
source "$lib/veth.sh"

# fq holds the initiator's packets, and is short enough to refuse some.
iser_crosses_a_veth()
{
	choose_engine mlx5
	add_veth_links mtu 9000
	expect_engine mlx5
	tc qdisc add dev "net-$initiator_link" root fq maxrate 2mbit flow_limit 8
	connect iser "${across_veth[@]}"
	expect_format 1
	random_file /tmp/data "$io_length"
	link=$initiator_link mark_counters
	write_direct "$disk" "$io_offset" /tmp/data
	expect_data "$disk" "$io_offset" /tmp/data
	expect_at_least "the number of local drops" "$(link=$initiator_link rise_of send_errors)" 1
	expect_at_least "what the target has sent" "$(bytes_sent_by "$target_link")" "$io_length"

	mark_counters
	mark_kernel_log
	link=$initiator_link set_injector data send
	fails_protection write_direct "$disk" "$io_offset" /tmp/data
	link=$initiator_link set_injector off
	expect_guard_errors_at target
	rsig-disk down iser
}

rust_ulp_crosses_the_veth()
{
	local before

	before=$(bytes_sent_by "$initiator_link")
	mark_counters
	mark_kernel_log
	suite_passes wire 1
	expect_rise sig_blocks_generated 24 sig_blocks_checked 24 sig_guard_errors 1
	expect_at_least "what the initiator has sent" \
		$(($(bytes_sent_by "$initiator_link") - before)) $((24 * 520))
}

renamed_link_goes_with_its_netdev()
{
	rdma dev set "$initiator_link" name renamed
	ip link delete "net-$target_link"
	eventually link_is_gone
	link=renamed eventually link_is_gone
	ip rule add pref 0 lookup local
}

rust_ulp_keeps_its_rules()
{
	add_loopback_link rsig
	mark_kernel_log
	suite_passes signatures 12
	rmmod rdma_ulp
}

forged_packets_harm_nothing()
{
	use_tap soft
	conforms rsig_drops,rsig_naks,rsig_responses,rsig_mads tap="$tap"
	remove_loopback_link
}

run_cases \
	'use nvme soft' \
	'survives nvme delete_netdev' \
	'still_works nvme' \
	iser_crosses_a_veth \
	rust_ulp_crosses_the_veth \
	renamed_link_goes_with_its_netdev \
	rust_ulp_keeps_its_rules \
	forged_packets_harm_nothing \
	unloads_without_a_leak \
	debug_checks_are_on
