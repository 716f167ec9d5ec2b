# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Two links of one guest whose packets really cross a veth, with the IP stack and the ICRC.
# The storage ULPs work only in the first namespace, so routing rules keep the two ends apart.

# shellcheck source=tools/testing/selftests/rsig/lib/loopback.sh
source "${BASH_SOURCE[0]%/*}/loopback.sh"

# Each is on the netdev "net-NAME". $link starts as the target's.
target_link=rsig0 initiator_link=rsig1
target_address=192.0.2.1 initiator_address=192.0.2.2
# With these, "rsig-disk up" connects across the veth.
# shellcheck disable=SC2034 # for the tests
across_veth=(--netdev "net-$target_link" --address "$target_address")

# route_through NETDEV TABLE SOURCE DESTINATION
route_through()
{
	ip route replace "$4" dev "$1" src "$3" table "$2"
	[[ -n $(ip rule show pref "$2") ]] || ip rule add pref "$2" iif lo to "$4" lookup "$2"
}

# join_veth_ends TARGET_NETDEV INITIATOR_NETDEV: gives them their addresses and routes.
join_veth_ends()
{
	local netdev

	for netdev in all "$1" "$2"; do
		echo 1 >"/proc/sys/net/ipv4/conf/$netdev/accept_local"
		echo 0 >"/proc/sys/net/ipv4/conf/$netdev/rp_filter"
	done
	ip address add "$target_address/24" dev "$1"
	ip address add "$initiator_address/24" dev "$2"
	if [[ -n $(ip rule show pref 0) ]]; then
		ip rule add pref 100 lookup local
		ip rule delete pref 0
	fi
	route_through "$2" 20 "$initiator_address" "$target_address"
	route_through "$1" 21 "$target_address" "$initiator_address"
}

# add_veth_links [IP_LINK_OPTION...], in place of any others of their names.
add_veth_links()
{
	local link options=(mtu 9000)

	(($# == 0)) || options=("$@")
	remove_veth_links
	modprobe veth
	ip link add "net-$target_link" "${options[@]}" type veth \
		peer name "net-$initiator_link" "${options[@]}"
	ip link set "net-$target_link" up
	ip link set "net-$initiator_link" up
	join_veth_ends "net-$target_link" "net-$initiator_link"
	for link in "$target_link" "$initiator_link"; do
		rdma link add "$link" type rsig netdev "net-$link"
		eventually has_ipv4_gid
	done
}

remove_veth_links()
{
	local link

	for link in "$initiator_link" "$target_link"; do
		[[ ! -e /sys/class/infiniband/$link ]] || rdma link delete "$link"
	done
	link=$target_link remove_loopback_link
}

# bytes_sent_by LINK
bytes_sent_by()
{
	echo "$(<"/sys/class/net/net-$1/statistics/tx_bytes")"
}
