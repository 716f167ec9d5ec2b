#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What packets meet below the IP stack: qdiscs, transmit queues, VLAN priorities, bonds and MTUs.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "$(dirname "$0")/lib/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$(dirname "$0")/lib/disk.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/trace.sh
source "$(dirname "$0")/lib/trace.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/veth.sh
source "$(dirname "$0")/lib/veth.sh"

ends=("net-$target_link" "net-$initiator_link")
worker_cpus=/sys/devices/virtual/workqueue/rdma_rsig/cpumask

after_failure()
{
	rdma statistic show | awk '$2' | xargs
}

# The cases that use /tmp/disk share it.
connect_across_a_veth()
{
	add_veth_links mtu 9000 numtxqueues 2 numrxqueues 2
	connect nvme "${across_veth[@]}"
	expect_format 1
	: <"$disk"
	echo "$disk" >/tmp/disk
	random_file /tmp/data "$io_length"
}

# set_qdisc ARGUMENT..., at both ends. A qdisc runs on any CPU, and a veth receives on that one. So
# RPS must keep each flow in order, as a NIC's receive queues do.
set_qdisc()
{
	local end

	for end in "${ends[@]}"; do
		tc qdisc replace dev "$end" "$@"
		tee "/sys/class/net/$end/queues/"rx-*/rps_cpus <<<3 >/dev/null
	done
}

qdisc_drops()
{
	tc -json -statistics qdisc show | jq 'map(.drops) | add'
}

# total COUNTER: its sum on both links.
total()
{
	local files=(/sys/class/infiniband/{"$target_link","$initiator_link"}/ports/1/hw_counters/"$1")

	echo $(($(<"${files[0]}") + $(<"${files[1]}")))
}

wire_bytes()
{
	echo $(($(bytes_sent_by "$target_link") + $(bytes_sent_by "$initiator_link")))
}

# moves_without_waste MIB: writes and verifies that much. Both directions together carry at most 5%
# more than the blocks, their tuples and each packet's headers. One CPU means one QP: a qdisc that
# takes packets from two at once reports its drops to neither.
moves_without_waste()
{
	local bytes checked blocks=$((2 * ($1 << 20) / 512)) mtu=4096 headers=58

	bytes=$(wire_bytes) checked=$(total sig_blocks_checked)
	fio --name=move --filename="$(</tmp/disk)" --direct=1 --ioengine=libaio --rw=write --bs=1M \
		--iodepth=2 --size="$1M" --verify=crc32c --verify_state_save=0 --cpus_allowed=0 \
		>/dev/null
	bytes=$(($(wire_bytes) - bytes))
	expect "the number of blocks checked" $(($(total sig_blocks_checked) - checked)) \
		$((2 * blocks))
	expect_at_least "the number of bytes sent" "$bytes" $((blocks * 520))
	expect_at_least "the allowance" $((blocks * 520 * (mtu + headers) * 105 / (mtu * 100))) "$bytes"
	expect "the number of NAKs" "$(total sent_naks)" 0
	expect "the number of packets out of order" "$(total out_of_sequence_pkts)" 0
}

fq_never_overflows()
{
	set_qdisc root fq maxrate 20mbit
	moves_without_waste 4
	expect "the number of drops" "$(qdisc_drops)" 0
}

local_drops_are_not_loss()
{
	local before

	set_qdisc root tbf rate 20mbit burst 10k limit 40k
	before=$(total send_errors)
	moves_without_waste 4
	expect_at_least "the number of drops" "$(qdisc_drops)" 100
	expect "the rise of send_errors" $(($(total send_errors) - before)) "$(qdisc_drops)"
}

keep_moving_the_workers()
{
	local cpus

	for ((cpus = 1; ; cpus = 3 - cpus)); do
		[[ ! -e /tmp/stop ]] || break
		echo "$cpus" >"$worker_cpus"
		pause 0.02
	done
	echo 3 >"$worker_cpus"
}

# Each CPU has a queue of its own, and one of them is slow.
xps_keeps_the_order()
{
	local end

	set_qdisc root handle 1: mq
	set_qdisc parent 1:1 netem delay 10ms
	for end in "${ends[@]}"; do
		echo 1 >"/sys/class/net/$end/queues/tx-0/xps_cpus"
		echo 2 >"/sys/class/net/$end/queues/tx-1/xps_cpus"
	done
	trap ': >/tmp/stop' EXIT
	keep_moving_the_workers &
	moves_without_waste 4
}

packets_may_use_the_reserves()
{
	local event=$tracing/events/kmem/kmem_cache_alloc

	echo 'comm ~ "kworker*"' >"$event/filter"
	echo 1 >"$event/enable"
	write_direct "$(</tmp/disk)" "$io_offset" /tmp/data
	echo 0 >"$event/enable"
	expect_at_least "the number of packets that could" \
		"$(grep -c 'call_site=skb_clone.*MEMALLOC' "$tracing/trace")" $((io_length / 4096))
}

# shrinking_mtu_is_named END CAUSE. The initiator's IP stack refuses a packet that is too long for
# its own end, and the veth one that is too long for the other.
shrinking_mtu_is_named()
{
	local end writer

	for end in "${ends[@]}"; do
		tc qdisc replace dev "$end" root noqueue
	done
	random_file /tmp/data "$io_length"
	mark_kernel_log
	ip link set "${ends[$1]}" mtu 1500
	write_direct "$(</tmp/disk)" "$io_offset" /tmp/data &
	writer=$!
	eventually expect_logged "^rdma_rsig: $initiator_link: cannot send .*$2" 2>/dev/null
	expect "the list of lowered route MTUs" "$(ip route show table all cache)" ''
	ip link set "${ends[$1]}" mtu 9000
	wait "$writer"
	expect_data "$(</tmp/disk)" "$io_offset" /tmp/data
}

sockets_may_use_the_reserves()
{
	local call

	rsig-disk down nvme
	remove_veth_links
	for call in sk_set_memalloc sk_clear_memalloc; do
		echo "p:$call $call" >>"$tracing/kprobe_events"
	done
	: >"$tracing/trace"
	echo 1 >"$tracing/events/kprobes/enable"
	add_loopback_link rsig
	remove_loopback_link
	echo 0 >"$tracing/events/kprobes/enable"
	# One socket is for IPv4, and one for IPv6.
	for call in sk_set_memalloc sk_clear_memalloc; do
		expect "the number of calls of $call" "$(grep -c " $call: " "$tracing/trace")" 2
	done
}

# The TOS means "low delay" and "congestion experienced". The first gives priority 6, which the
# VLANs map to service level 5.
tos_sets_the_priority_but_not_ecn()
{
	local link capture

	add_veth_links
	modprobe rdma_cm
	for link in "$target_link" "$initiator_link"; do
		ip address flush dev "net-$link"
		ip link add "vlan-$link" link "net-$link" up type vlan id 7 egress-qos-map 6:5 5:1
		mkdir "/sys/kernel/config/rdma_cm/$link"
		echo $((0x13)) >"/sys/kernel/config/rdma_cm/$link/ports/1/default_roce_tos"
		rmdir "/sys/kernel/config/rdma_cm/$link"
	done
	join_veth_ends "vlan-$target_link" "vlan-$initiator_link"
	connect nvme --netdev "vlan-$target_link" --address "$target_address"

	tcpdump -env -c 40 -i "${ends[0]}" udp port 4791 >/tmp/packets 2>/tmp/tcpdump &
	capture=$!
	eventually grep -q listening /tmp/tcpdump
	random_file /tmp/data "$io_length"
	write_direct "$disk" "$io_offset" /tmp/data
	wait "$capture"
	expect "the number of right packets" "$(grep -c 'vlan 7, p 5, .*(tos 0x10, ' /tmp/packets)" 40
	grep "^ *$target_address" /tmp/packets
	grep "^ *$initiator_address" /tmp/packets
	rsig-disk down nvme
}

# Each end is a bond, and two veths join them.
bond_fails_over_and_reports_its_state()
{
	local link path

	remove_veth_links
	modprobe bonding max_bonds=0
	for link in "$target_link" "$initiator_link"; do
		ip link add "net-$link" up type bond mode active-backup miimon 100
	done
	for path in first second; do
		ip link add "$path-0" master "${ends[0]}" type veth peer name "$path-1"
		ip link set "$path-1" master "${ends[1]}"
		eventually grep -qx 1 "/sys/class/net/${ends[0]}/carrier"
		eventually grep -qx 1 "/sys/class/net/${ends[1]}/carrier"
	done
	join_veth_ends "${ends[@]}"
	for link in "$initiator_link" "$target_link"; do
		rdma link add "$link" type rsig netdev "net-$link"
		eventually has_ipv4_gid
	done
	connect nvme "${across_veth[@]}"
	expect_format 1
	random_file /tmp/data "$io_length"
	write_direct "$disk" "$io_offset" /tmp/data

	mark_kernel_log
	ip link set first-0 down
	expect_data "$disk" "$io_offset" /tmp/data
	expect_at_least "what the second path has carried" \
		"$(</sys/class/net/second-0/statistics/tx_bytes)" "$io_length"
	expect "the number of failed QPs" "$(total qp_errors)" 0
	rsig-disk down nvme

	ip link set second-0 down
	eventually expect_logged "$target_link: Port: 1 Link DOWN" 2>/dev/null
	mark_kernel_log
	ip link set first-0 up
	eventually expect_logged "$target_link: Port: 1 Link ACTIVE" 2>/dev/null
	remove_veth_links
	ip link delete "${ends[1]}"
}

unequal_mtus_are_named()
{
	add_veth_links
	ip link set "${ends[0]}" mtu 1500
	mark_kernel_log
	fails_with 'connect' rsig-disk up nvme "${across_veth[@]}"
	expect_logged "^rdma_rsig: .*path MTU of 4096 does not fit the MTU of ${ends[0]};"
}

run_cases \
	connect_across_a_veth \
	fq_never_overflows \
	local_drops_are_not_loss \
	xps_keeps_the_order \
	packets_may_use_the_reserves \
	'shrinking_mtu_is_named 1 route.s.MTU' \
	'shrinking_mtu_is_named 0 compare.the.MTUs' \
	sockets_may_use_the_reserves \
	tos_sets_the_priority_but_not_ecn \
	bond_fails_over_and_reports_its_state \
	unequal_mtus_are_named
