# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A link on a veth, into whose other end the conformance module forges packets.

# shellcheck source=tools/testing/selftests/rsig/lib/loopback.sh
source "${BASH_SOURCE[0]%/*}/loopback.sh"

tap=net-tap
tap_mac=02:00:00:00:00:02

# use_tap ENGINE: a new module and link. modules/conformance/forged/packet.h names the addresses.
use_tap()
{
	local netdev=net-$link

	remove_loopback_link
	[[ ! -e /sys/module/rdma_rsig ]] || rmmod rdma_rsig
	modprobe rdma_rsig engine="$1"
	modprobe -a veth ib_cm
	ip -batch - <<-EOF
		link add $netdev up mtu 9000 type veth peer name $tap mtu 9000 address $tap_mac
		link set $tap up
		address add 192.0.2.1/24 dev $netdev
		neighbour add 192.0.2.2 lladdr $tap_mac dev $netdev
		neighbour add 192.0.2.3 lladdr $tap_mac dev $netdev
	EOF
	# Packets for a peer that does not answer ARP stay queued.
	echo 3600000 >"/proc/sys/net/ipv4/neigh/$netdev/retrans_time_ms"
	echo $((16 << 20)) >"/proc/sys/net/ipv4/neigh/$netdev/unres_qlen_bytes"

	rdma link add "$link" type rsig netdev "$netdev"
	eventually has_ipv4_gid
	ip address add 192.0.2.4/24 dev "$netdev"
	expect_engine "$1"
}
