# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# The medium under the target. Each kind sets backing_path.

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

set_up_qemu_backing()
{
	local -A nsid_of=([1,512]=1 [1,4096]=2 [3,512]=3 [3,4096]=4)
	local controller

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
	backing_path=$state/medium$unit
	run truncate --size "${backing_mib}M" "$backing_path"
}

set_up_device_backing()
{
	[[ -b $backing ]] || die "$backing is not a block device"
	backing_path=$(realpath -- "$backing")
	# LIO would take what follows a comma for another setting.
	[[ $backing_path != *[,$'\n']* ]] || die "a target cannot open a path like '$backing_path'"
}

set_up_backing()
{
	if [[ $backing == /* ]]; then
		set_up_device_backing
	else
		"set_up_${backing}_backing"
	fi
}
