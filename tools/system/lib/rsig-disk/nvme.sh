# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# NVMe over Fabrics: nvmet-rdma and nvme-rdma.

nqn=nqn.2026-01.invalid.rsig:disk
nvme_port=4420
nvmet=/sys/kernel/config/nvmet
subsystem=$nvmet/subsystems/$nqn

own_nvme_name()
{
	local name=

	read -r name </etc/nvme/hostnqn || [[ -n $name ]] ||
		die "this machine has no NVMe name; run: nvme gen-hostnqn >/etc/nvme/hostnqn"
	echo "$name"
}

# All subsystems share the hosts, and nvmet keeps one that another still admits.
forget_nvme_host()
{
	local users=("$nvmet"/subsystems/*/allowed_hosts/"$1")

	[[ -L ${users[0]} ]] || rmdir "$nvmet/hosts/$1"
}

admit_nvme_initiator()
{
	if [[ ! -d $nvmet/hosts/$1 ]]; then
		run mkdir "$nvmet/hosts/$1"
		on_down forget_nvme_host "$1"
	fi
	link_object "$nvmet/hosts/$1" "$subsystem/allowed_hosts/$1"
}

export_nvme_medium()
{
	local namespace=$subsystem/namespaces/$((unit + 1)) store loop_disk

	# nvmet takes PI only from a block device.
	if [[ $backing == file ]]; then
		set_up_fileio_store
		set_up_loop_disk
	fi
	make_objects "$namespace"
	put "$namespace/device_path" "${loop_disk:-$backing_path}"
	put "$namespace/device_uuid" "$uuid"
	put "$namespace/enable" 1
}

set_up_nvme_target()
{
	local name port=$nvmet/ports/$nvme_port family=ipv4

	! is_ipv6 "$address" || family=ipv6
	load nvmet_rdma
	make_objects "$subsystem" "$port"

	for name in "${initiators[@]}"; do
		admit_nvme_initiator "$name"
	done
	put "$subsystem/attr_pi_enable" "$pi"
	export_nvme_medium

	put "$port/addr_trtype" rdma
	put "$port/addr_adrfam" "$family"
	put "$port/addr_traddr" "$address"
	put "$port/addr_trsvcid" "$nvme_port"
	put "$port/param_pi_enable" "$pi"
	link_object "$subsystem" "$port/subsystems/$nqn"
}

find_nvme_disk()
{
	local name folder

	for name in /sys/block/nvme*/device/subsysnqn; do
		folder=${name%/*/*}
		# With multipath, each path has a hidden disk too, which has no node.
		if [[ -f $name && $(<"$name") == "$nqn" && $(<"$folder/nsid") == $((unit + 1)) ]] &&
			find_disk "$folder"; then
			return
		fi
	done 2>/dev/null
	return 1
}

set_up_nvme_initiator()
{
	local name

	for name in /sys/class/nvme-fabrics/ctl/nvme*/subsysnqn; do
		[[ ! -f $name || $(<"$name") != "$nqn" ]] ||
			die "this machine is connected to $nqn already"
	done
	load nvme_rdma
	# An emulated guest on a busy host can miss the default keep-alive of 5 s.
	run nvme connect --transport rdma --traddr "$address" --trsvcid "$nvme_port" --nqn "$nqn" \
		--keep-alive-tmo 60
	on_down nvme disconnect --nqn "$nqn"
}

disk_has_been_read()
{
	local reads

	read -r reads _ <"/sys/block/${disk##*/}/stat"
	((reads > 0))
}

# nvmet announces a namespace just before it enables it, so the host's own scan can miss it.
find_or_rescan()
{
	local name

	! find_nvme_disk || return 0
	((SECONDS >= next_rescan)) || return 1
	next_rescan=$((SECONDS + 5))
	for name in /sys/class/nvme-fabrics/ctl/nvme*/subsysnqn; do
		[[ $(<"$name") != "$nqn" ]] || put "${name%/*}/rescan_controller" 1
	done
	return 1
}

attach_nvme_disk()
{
	local next_rescan=$((SECONDS + 5))

	wait_for "the NVMe-oF disk" find_or_rescan
	disk=$REPLY
	# Leave the disk idle: once the partition scan has begun, opening waits for its end.
	wait_for "the partition scan" disk_has_been_read
	: <"$disk"
}

nvme_disk_is_protected()
{
	[[ $(<"/sys/block/${disk##*/}/integrity/format") == T10-DIF-* ]]
}
