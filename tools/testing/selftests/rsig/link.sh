#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Adding and deleting links, and the netdevs and addresses that they work with.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/conformance.sh
source "$(dirname "$0")/lib/conformance.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$(dirname "$0")/lib/disk.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/peer.sh
source "$(dirname "$0")/lib/peer.sh"

after_failure()
{
	: >/tmp/stop
	disconnect_all
	rdma link delete rxe0
	rmmod rdma_rsig rdma_card
}

add_link()
{
	rdma link add "$1" type rsig netdev "$2"
}

expect_links()
{
	expect "the list of links" "$(rdma link show | awk '{ print $2, $NF }' | sort | xargs)" "$*"
}

link_is()
{
	[[ $(rdma link show rsig0/1) == *"state $1 "* ]]
}

udp_port_is_free()
{
	[[ -z $(ss --no-header --udp --all 'sport = 4791') ]]
}

add_loads_the_module_and_delete_undoes_it()
{
	[[ ! -e /sys/module/rdma_rsig ]]
	add_link rsig0 net0
	expect_links rsig0/1 net0
	[[ -e /sys/module/rdma_rsig && -e /sys/kernel/debug/rdma_rsig/rsig0/corrupt ]]
	rdma link delete rsig0
	link_is_gone
	eventually udp_port_is_free
}

state_follows_the_netdev()
{
	add_link rsig0 net0
	eventually link_is ACTIVE
	ip link set net0 down
	eventually link_is DOWN
	ip link set net0 up
	eventually link_is ACTIVE
	rdma link delete rsig0
}

duplicate_name_is_refused()
{
	add_link rsig0 net0
	mark_kernel_log
	fails_with 'File exists' add_link rsig0 net1
	expect_logged 'rdma_rsig: .*name is taken'
	expect_links rsig0/1 net0
	[[ -e /sys/kernel/debug/rdma_rsig/rsig0/corrupt ]]
	rdma link delete rsig0
	eventually udp_port_is_free
}

second_link_on_a_netdev_is_refused()
{
	add_link rsig0 net0
	fails_with 'File exists' add_link rsig1 net0
	expect_links rsig0/1 net0
	rdma link delete rsig0
}

# One of each pair wins, and the other is told the truth.
racing_adds_do_not_blame_rxe()
{
	local round name

	mark_kernel_log
	for round in {1..10}; do
		for name in rsig0 rsig1; do
			add_link "$name" net0 2>&1 &
		done | grep -c 'File exists' | grep -x 1 || fail "round $round had no single loser"
		rdma link delete "$(basename /sys/class/infiniband/*)"
	done
	expect_not_logged 'rxe|UDP port'
}

parent_names_the_netdev()
{
	ip link add net2 type veth peer name net3
	add_link rsig0 net2
	expect "the parent" "$(</sys/class/infiniband/rsig0/parent)" net2
	ip link set net2 name net4
	expect "the parent" "$(</sys/class/infiniband/rsig0/parent)" net4
	rdma link delete rsig0
	ip link delete net4
}

debugfs_follows_a_rename()
{
	local top=/sys/kernel/debug/rdma_rsig rule

	add_link rsig0 net0
	set_injector data send
	rule=$(<"$top/rsig0/corrupt")
	rdma dev set rsig0 name storage
	add_link rsig0 net1
	expect "the list of folders" "$(cd "$top" && echo *)" 'rsig0 storage'
	expect "the old link's rule" "$(<"$top/storage/corrupt")" "$rule"
	expect "the new link's rule" "$(<"$top/rsig0/corrupt")" off
	rdma link delete storage
	rdma link delete rsig0
	expect "what is left" "$(ls "$top")" ''
}

# Also when the card's netdev is below ours.
card_on_the_netdev_is_named()
{
	local netdev

	ip link add above link net0 type macvlan
	modprobe rdma_card netdev=net0
	for netdev in net0 above net1; do
		mark_kernel_log
		add_link rsig0 "$netdev"
		expect "the number of warnings for $netdev" \
			"$(count_logged "rsig0: $netdev already has .* card0, .*4791.*enable_roce")" \
			"$([[ $netdev == net1 ]] && echo 0 || echo 1)"
		rdma link delete rsig0
	done
	rmmod rdma_card
	ip link delete above
}

non_ethernet_netdev_is_refused()
{
	ip tuntap add tun0 mode tun
	fails_with 'Invalid argument' add_link rsig0 tun0
	fails_with 'Invalid argument' add_link rsig0 lo
	expect_links
	ip link delete tun0
}

expect_listening_on()
{
	expect "the list of interfaces with sockets" \
		"$(ss --no-header --udp --all -4 'sport = 4791' | grep -o '%[^:]*' | sort | xargs)" "$*"
}

vlans_share_the_link_below_them()
{
	ip link add vlan5 link net0 type vlan id 5
	ip link add vlan6 link net1 type vlan id 6
	fails_with 'not supported' add_link rsig0 vlan5
	add_link rsig0 net0
	ip link add vlan7 link net0 type vlan id 7
	expect_listening_on %net0 %vlan5 %vlan7

	connect nvme --netdev vlan7
	expect_protected_io
	rsig-disk down nvme

	ip link delete vlan5
	expect_listening_on %net0 %vlan7
	rdma link delete rsig0
	eventually udp_port_is_free
	ip link delete vlan6
	ip link delete vlan7
}

# leaves_its_namespace COMMAND...: the sockets must not outlive the namespace.
leaves_its_namespace()
{
	ip netns add far
	ip -netns far link add net2 up type veth peer name net3
	ip netns exec far rdma link add rsig0 type rsig netdev net2
	ip netns exec far ss --no-header --udp --all 'sport = 4791' | grep 4791
	"$@"
	eventually link_is_gone
	ip netns delete far 2>/dev/null || true
	ip link delete net2 2>/dev/null || true
	rmmod rdma_rsig
}

# The link goes, but its netdev must arrive whole where the port is taken.
netdev_can_move_in_with_rxe()
{
	ip netns add far
	ip -netns far link add net2 up type veth peer name net3
	ip netns exec far rdma link add rsig0 type rsig netdev net2
	rdma link add rxe0 type rxe netdev net1
	ip -netns far link set net2 netns 1
	eventually link_is_gone
	ip address add 198.51.100.1/24 dev net2
	ip link delete net2
	ip netns delete far
	rdma link delete rxe0
	eventually udp_port_is_free
}

udp_port_held_by_rxe_is_refused()
{
	rdma link add rxe0 type rxe netdev net1
	mark_kernel_log
	fails_with 'Address already in use' add_link rsig0 net0
	expect_logged 'rdma_rsig: .*UDP port 4791.*rdma_rxe'
	expect_links rxe0/1 net1

	rdma link delete rxe0
	eventually udp_port_is_free
	add_link rsig0 net0
	rdma link delete rsig0
}

# keep_busy NAME: exchanges data with $disk until /tmp/stop exists. $link must count just that.
keep_busy()
{
	local rounds=0

	random_file "/tmp/$1" "$io_length"
	mark_counters
	until [[ -e /tmp/stop ]]; do
		write_direct "$disk" "$io_offset" "/tmp/$1"
		expect_data "$disk" "$io_offset" "/tmp/$1"
		rounds=$((rounds + 1))
		((rounds < 3)) || : >"/tmp/$1-is-busy"
	done
	expect_blocks_protected $((2 * rounds * io_length / 512))
}

links_work_side_by_side_and_outlive_each_other()
{
	local first second

	add_link rsig0 net0
	add_link rsig1 net1
	expect_links rsig0/1 net0 rsig1/1 net1
	connect iser --netdev net0 --address 198.51.100.1 --type 3
	keep_busy first &
	first=$!
	connect nvme --netdev net1
	link=rsig1 keep_busy second &
	second=$!
	eventually test -e /tmp/first-is-busy -a -e /tmp/second-is-busy
	: >/tmp/stop
	wait "$first"
	wait "$second"

	rsig-disk down iser
	rdma link delete rsig0
	link=rsig1 expect_protected_io
	rsig-disk down nvme
	rdma link delete rsig1
}

# The stock PI ULPs stay in the first namespace, so this takes the conformance module.
io_is_protected_in_another_namespace()
{
	add_peer rsig
	link=peer0 conforms_block_for_block immediate_pi peer=rsig0
	rdma link delete peer0
	remove_loopback_link
}

# io_is_protected_over_ipv6 TRANSPORT
io_is_protected_over_ipv6()
{
	connect "$1" --netdev net0 --address 2001:db8::1
	connections | grep 'dst-addr 2001:db8::1:'
	expect_format 1
	expect_protected_io
	rsig-disk down "$1"
}

modprobe --all veth tun
ip link add net0 type veth peer name net1
ip link set net0 up
ip link set net1 up

run_cases \
	add_loads_the_module_and_delete_undoes_it \
	state_follows_the_netdev \
	duplicate_name_is_refused \
	second_link_on_a_netdev_is_refused \
	racing_adds_do_not_blame_rxe \
	parent_names_the_netdev \
	debugfs_follows_a_rename \
	card_on_the_netdev_is_named \
	non_ethernet_netdev_is_refused \
	vlans_share_the_link_below_them \
	'leaves_its_namespace ip netns delete far' \
	'leaves_its_namespace ip -netns far link set net2 netns 1' \
	netdev_can_move_in_with_rxe \
	udp_port_held_by_rxe_is_refused \
	links_work_side_by_side_and_outlive_each_other \
	'io_is_protected_over_ipv6 '{nvme,iser} \
	io_is_protected_in_another_namespace
