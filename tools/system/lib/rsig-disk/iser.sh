# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2154 # the parts share their variables
# iSER: LIO with ib_isert, and open-iscsi with ib_iser.

iqn=iqn.2026-01.invalid.rsig:disk
iscsi_port=3260
lio=/sys/kernel/config/target
tpg=$lio/iscsi/$iqn/tpgt_1

iser_portal()
{
	if is_ipv6 "$address"; then
		echo "[$address]:$iscsi_port"
	else
		echo "$address:$iscsi_port"
	fi
}

# iblock takes the sector size and the PI type from the device.
set_up_iblock_store()
{
	store=$lio/core/iblock_$((iscsi_port + unit))/rsig
	load target_core_iblock
	make_objects "${store%/*}" "$store"
	put "$store/control" "udev_path=$backing_path"
	put "$store/enable" 1
}

set_up_fileio_store()
{
	store=$lio/core/fileio_$((iscsi_port + unit))/rsig
	load target_core_file
	make_objects "${store%/*}" "$store"
	put "$store/control" "fd_dev_name=$backing_path,fd_dev_size=$((backing_mib << 20))"
	put "$store/enable" 1
	put "$store/attrib/block_size" "$sector_size"
	if ((pi && !fabric_pi)); then
		put "$store/attrib/pi_prot_type" "$pi_type"
		put "$store/attrib/pi_prot_format" 1
	fi
}

export_iser_medium()
{
	local store

	if [[ $backing == file ]]; then
		set_up_fileio_store
	else
		set_up_iblock_store
	fi
	make_objects "$tpg/lun/lun_$unit"
	link_object "$store" "$tpg/lun/lun_$unit/rsig"
}

set_up_iser_target()
{
	local portal answer=(No Yes)

	load ib_isert
	[[ -d $lio/iscsi ]] || make_objects "$lio/iscsi"
	make_objects "${tpg%/*}" "$tpg"
	export_iser_medium
	put "$tpg/attrib/authentication" 0
	put "$tpg/attrib/generate_node_acls" 1
	put "$tpg/attrib/demo_mode_write_protect" 0
	put "$tpg/attrib/t10_pi" "$pi"
	((!fabric_pi)) || put "$tpg/attrib/fabric_prot_type" "$pi_type"
	put "$tpg/param/ImmediateData" "${answer[immediate_data]}"
	put "$tpg/param/InitialR2T" "${answer[!unsolicited_data]}"

	portal=$tpg/np/$(iser_portal)
	make_objects "$portal"
	put "$portal/iser" 1
	put "$tpg/enable" 1
}

# These parameters can be set only when the module is loaded.
load_ib_iser()
{
	local answer=(N Y) setting parameter
	local settings=("pi_enable=${answer[pi]}" "always_register=${answer[!local_invalidation]}")

	for setting in "${settings[@]}"; do
		parameter=/sys/module/ib_iser/parameters/${setting%=*}
		if [[ -f $parameter && $(<"$parameter") != "${setting#*=}" ]]; then
			run rmmod ib_iser
		fi
	done
	load ib_iser "${settings[@]}"
}

iscsid_is_listening()
{
	[[ $(</proc/net/unix) == *@ISCSIADM_ABSTRACT_NAMESPACE* ]]
}

iscsid_has_stopped()
{
	! iscsid_is_listening
}

stop_iscsid()
{
	iscsid_has_stopped || kill "$1"
	wait_for "iscsid's exit" iscsid_has_stopped
}

start_iscsid()
{
	! iscsid_is_listening || return 0
	# It must hold neither our lock nor the pipe that the caller reads.
	setsid iscsid --foreground </dev/null &>"$state/iscsid.log" 9<&- &
	on_down stop_iscsid $!
	wait_for iscsid iscsid_is_listening
}

find_iser_session()
{
	local name

	for name in /sys/class/iscsi_session/*/targetname; do
		if [[ -f $name && $(<"$name") == "$iqn" ]]; then
			session=${name%/*}/device
			return
		fi
	done
	return 1
}

find_iser_disk()
{
	find_disk "$session"/target*/*:"$unit"/block/*
}

remove_scsi_device()
{
	[[ ! -e $1/delete ]] || put "$1/delete" 1
}

set_up_iser_initiator()
{
	local node=(iscsiadm --mode node --targetname "$iqn" --portal "$(iser_portal)" --interface iser)

	load sd_mod
	load_ib_iser
	start_iscsid
	run "${node[@]}" --op new
	on_down "${node[@]}" --op delete
	# An emulated guest on a busy host can miss the default ping timeout of 5 s.
	run "${node[@]}" --op update --name 'node.conn[0].timeo.noop_out_timeout' --value 60 \
		--name node.session.initial_login_retry_max --value 1
	run "${node[@]}" --login
	on_down "${node[@]}" --logout
}

attach_iser_disk()
{
	local session host device

	wait_for "the iSER session" find_iser_session
	if ((unit)); then
		host=("$session"/../scsi_host/*)
		put "${host[0]}/scan" "0 0 $unit"
	fi
	wait_for "the iSER disk" find_iser_disk
	disk=$REPLY
	device=/sys/block/${disk##*/}/device
	((!unit)) || on_down remove_scsi_device "$device"
	# Leave the disk idle: a rescan waits for the end of sd's probe.
	put "$device/rescan" 1
	scsi_disk=("$device"/scsi_disk/*)
	wait_for_udev "$disk"
}

# The integrity format says too little: ib_iser offers one even for an unprotected LUN.
iser_disk_is_protected()
{
	[[ $(<"${scsi_disk[0]}/protection_type") != 0 ]]
}
