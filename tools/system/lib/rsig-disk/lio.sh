# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# LIO's stores, which iSER exports, and which tcm_loop turns into disks for nvmet.

lio=/sys/kernel/config/target

# LIO would take what follows a comma or a newline for another setting.
check_lio_path()
{
	[[ $1 != *[,$'\n']* ]] || die "a target cannot open '$1': the path has a comma or a newline"
}

# Others may have put their targets in it by the time we go.
use_fabric()
{
	[[ ! -d $lio/$1 ]] || return 0
	run mkdir "$lio/$1"
	on_down rmdir --ignore-fail-on-non-empty "$lio/$1"
}

# make_store iblock|fileio CONTROL: sets store.
make_store()
{
	local -A first_index=([iser]=3260 [nvme]=14420)

	store=$lio/core/$1_$((first_index[$transport] + unit))/rsig
	make_objects "${store%/*}" "$store"
	put "$store/control" "$2"
	put "$store/enable" 1
	put "$store/wwn/vpd_unit_serial" "$uuid"
}

# iblock takes the sector size and the PI type from the device.
set_up_iblock_store()
{
	load target_core_iblock
	make_store iblock "udev_path=$backing_path"
}

set_up_fileio_store()
{
	load target_core_file
	make_store fileio "fd_dev_name=$backing_path,fd_dev_size=$backing_size"
	put "$store/attrib/block_size" "$sector_size"
	((medium_has_tuples)) || return 0
	put "$store/attrib/pi_prot_type" "$pi_type"
	# An initiator that cannot see the tuples then learns to zero with ordinary writes.
	put "$store/attrib/max_write_same_len" 0
}

# make_lun PORTAL_GROUP NUMBER
make_lun()
{
	make_objects "$1/lun/lun_$2"
	link_object "$store" "$1/lun/lun_$2/rsig"
}

find_loop_disk()
{
	find_disk /sys/bus/scsi/devices/"$1":0/block/*
}

# Sets loop_disk to a local SCSI disk that has the store's data and tuples.
set_up_loop_disk()
{
	local group

	printf -v group '%s/loopback/naa.5001405727369%03x/tpgt_1' "$lio" "$unit"
	load sd_mod
	load tcm_loop
	use_fabric loopback
	make_objects "${group%/*}" "$group"
	put "$group/nexus" naa.5001405727368000
	make_lun "$group" 0
	wait_for "tcm_loop's disk" find_loop_disk "$(<"$group/address")"
	loop_disk=$REPLY
	wait_for_udev "$loop_disk"
	echo "$loop_disk" >>"$state/loop"
}
