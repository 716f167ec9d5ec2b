# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# The medium under the target. Each kind sets backing_path; files also set backing_size and
# medium_has_tuples.

backing_mib=64

find_qemu_controller()
{
	local serial

	for serial in /sys/bus/pci/drivers/nvme/*/nvme/*/serial; do
		if [[ -f $serial && $(<"$serial") =~ ^rsig-pi\ *$ ]]; then
			controller=${serial%/*}
			return
		fi
	done
	return 1
}

# The kernel numbers namespaces in the order in which it happens to find them.
find_qemu_namespace()
{
	local nsid

	find_qemu_controller || return
	for nsid in "$controller"/nvme*/nsid; do
		if [[ -f $nsid && $(<"$nsid") == "$1" ]]; then
			find_disk "${nsid%/*}"
			return
		fi
	done
	return 1
}

has_qemu_controller()
{
	local id

	for id in /sys/bus/pci/devices/*/modalias; do
		[[ ! -f $id || $(<"$id") != pci:v00001B36d00000010* ]] || return 0
	done
	return 1
}

set_up_qemu_backing()
{
	local -A nsid_of=([1,512]=1 [1,4096]=2 [3,512]=3 [3,4096]=4)
	local controller

	has_qemu_controller || die "name the medium, with --file PATH or --backing /dev/NAME"
	load nvme
	wait_for "QEMU's NVMe disk" find_qemu_namespace "${nsid_of[$pi_type,$sector_size]}"
	backing_path=$REPLY
	# QEMU zeroes the tuples of discarded blocks, and may then fail reads of them.
	put "/sys/block/${backing_path##*/}/queue/discard_max_bytes" 0
}

find_scsi_debug_disk()
{
	find_disk /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*
}

# A target may close its medium some time after it was removed.
unload_scsi_debug()
{
	modprobe --remove --wait $((wait_seconds * 1000)) scsi_debug
}

set_up_scsi_debug_backing()
{
	[[ ! -d /sys/module/scsi_debug ]] ||
		die "scsi_debug is loaded already; name its disk, as in --backing /dev/sda"
	load sd_mod
	load scsi_debug dev_size_mb="$backing_mib" sector_size="$sector_size" \
		dif="$pi_type" dix=1 guard=0 delay=0
	on_down unload_scsi_debug
	wait_for "scsi_debug's disk" find_scsi_debug_disk
	backing_path=$REPLY
}

set_up_file_backing()
{
	backing_path=$state/medium$unit backing_size=$((backing_mib << 20))
	medium_has_tuples=$((pi && !fabric_pi))
	run truncate --size "$backing_size" "$backing_path"
	((!medium_has_tuples)) ||
		print_blank_tuples $((backing_size / (sector_size / tuple_size))) \
			>"$backing_path.protection"
}

set_up_device_backing()
{
	[[ -b $backing ]] || die "$backing is not a block device"
	backing_path=$(realpath -- "$backing")
	check_lio_path "$backing_path"
	require_unused "$backing_path"
}

set_up_backing()
{
	uuid=$(</proc/sys/kernel/random/uuid)
	if [[ -n $file ]]; then
		set_up_named_file
	elif [[ $backing == /* ]]; then
		set_up_device_backing
	else
		"set_up_${backing}_backing"
	fi
}
