# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2154 # options.sh sets the options
# The netdev, its address and the RDMA link. Whatever exists already is used and left alone.

default_netdev=rsignet0
iff_up=1

# The removals accept that the user, or a module's unloading, was there first.
remove_netdev()
{
	[[ ! -e /sys/class/net/$1 ]] || ip link delete dev "$1"
}

# has_address NETDEV IP
has_address()
{
	[[ -n $(ip -oneline address show dev "$1" to "$2" 2>/dev/null) ]]
}

# remove_address NETDEV IP/PREFIX
remove_address()
{
	! has_address "$1" "${2%/*}" || ip address delete "$2" dev "$1"
}

remove_link()
{
	[[ ! -e /sys/class/infiniband/$1 ]] || rdma link delete "$1"
}

set_up_netdev()
{
	if [[ -z $netdev ]]; then
		netdev=$default_netdev
		if [[ ! -e /sys/class/net/$netdev ]]; then
			load dummy numdummies=0
			# Room for RoCE's largest MTU.
			run ip link add "$netdev" mtu 9000 type dummy
			on_down remove_netdev "$netdev"
		fi
	fi
	[[ $netdev != */* && -e /sys/class/net/$netdev/ifindex ]] ||
		die "there is no netdev '$netdev'"
	(($(<"/sys/class/net/$netdev/flags") & iff_up)) || run ip link set dev "$netdev" up
}

set_up_address()
{
	local prefix=$1/24 flags=()

	! has_address "$netdev" "$1" || return 0
	if is_ipv6 "$1"; then
		prefix=$1/64 flags=(nodad)
	fi
	run ip address add "$prefix" dev "$netdev" "${flags[@]}"
	on_down remove_address "$netdev" "$prefix"
}

# A VLAN uses the link of the netdev below it.
skip_vlans()
{
	local lower

	while [[ $(<"/sys/class/net/$netdev/uevent") == *DEVTYPE=vlan* ]]; do
		lower=(/sys/class/net/"$netdev"/lower_*)
		netdev=${lower[0]##*/lower_}
	done
}

# Sets link to the RDMA device on the netdev.
find_link()
{
	local words

	while read -ra words; do
		if [[ ${words[*]: -2} == "netdev $netdev" ]]; then
			link=${words[1]%/*}
			return
		fi
	done < <(rdma link show 2>/dev/null)
	return 1
}

set_up_link()
{
	local index=0 found=rxe netdev=$netdev

	skip_vlans
	if find_link; then
		[[ ! -e /sys/class/infiniband/$link/ports/1/hw_counters/sig_blocks_checked ]] ||
			found=rsig
		[[ $found == "$provider" ]] || die "$netdev has the link $link, which is not $provider"
		return
	fi

	while [[ -e /sys/class/infiniband/$provider$index ]]; do
		index=$((index + 1))
	done
	link=$provider$index
	load "rdma_$provider"
	run rdma link add "$link" type "$provider" netdev "$netdev"
	on_down remove_link "$link"
}

set_up_network()
{
	set_up_netdev
	if [[ $role == initiator ]]; then
		[[ -z $source ]] || set_up_address "$source"
	else
		set_up_address "$address"
	fi
	set_up_link
}
