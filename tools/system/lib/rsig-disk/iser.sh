# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the parts share their variables
# iSER: LIO with ib_isert, and open-iscsi with ib_iser.

iqn=iqn.2026-01.invalid.rsig:disk
iscsi_port=3260
tpg=$lio/iscsi/$iqn/tpgt_1

iser_portal()
{
	if is_ipv6 "$address"; then
		echo "[$address]:$iscsi_port"
	else
		echo "$address:$iscsi_port"
	fi
}

own_iser_name()
{
	local line

	while read -r line || [[ -n $line ]]; do
		if [[ $line =~ ^InitiatorName\ *=\ *([^[:space:]]+) ]]; then
			echo "${BASH_REMATCH[1]}"
			return
		fi
	done </etc/iscsi/initiatorname.iscsi
	die "this machine has no iSCSI name; install open-iscsi, and start iscsid once"
}

admit_iser_initiator()
{
	local acl=$tpg/acls/$1

	make_objects "$acl"
	# By default LIO drops the connection if a write's data takes 3 s, as in a deep queue.
	put "$acl/attrib/dataout_timeout" 60
	put "$acl/attrib/nopin_response_timeout" 60
}

export_iser_medium()
{
	local store acl

	if [[ $backing == file ]]; then
		set_up_fileio_store
	else
		set_up_iblock_store
	fi
	make_lun "$tpg" "$unit"
	for acl in "$tpg"/acls/*; do
		make_objects "$acl/lun_$unit"
		link_object "$tpg/lun/lun_$unit" "$acl/lun_$unit/rsig"
	done
}

set_up_iser_target()
{
	local name portal answer=(No Yes)

	load ib_isert
	use_fabric iscsi
	make_objects "${tpg%/*}" "$tpg"
	for name in "${initiators[@]}"; do
		admit_iser_initiator "$name"
	done
	export_iser_medium
	put "$tpg/attrib/authentication" 0
	put "$tpg/attrib/t10_pi" "$pi"
	((!fabric_pi)) || put "$tpg/attrib/fabric_prot_type" "$pi_type"
	put "$tpg/param/ImmediateData" "${answer[immediate_data]}"
	put "$tpg/param/InitialR2T" "${answer[!unsolicited_data]}"

	portal=$tpg/np/$(iser_portal)
	make_objects "$portal"
	put "$portal/iser" 1
	put "$tpg/enable" 1
}

# Its parameters can be set only as it loads. rmmod refuses while it has a session.
reload_ib_iser()
{
	[[ ! -d /sys/module/ib_iser ]] || rmmod ib_iser || return
	modprobe ib_iser "$@"
}

# Later logins, which are not ours, must not be left with our settings.
load_ib_iser()
{
	local answer=(N Y) parameters=/sys/module/ib_iser/parameters found
	local wanted=("pi_enable=${answer[pi]}" "always_register=${answer[!local_invalidation]}")

	load ib_iser
	found=("pi_enable=$(<$parameters/pi_enable)" "always_register=$(<$parameters/always_register)")
	[[ ${found[*]} != "${wanted[*]}" ]] || return 0
	run reload_ib_iser "${wanted[@]}"
	on_down reload_ib_iser "${found[@]}"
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
	local sessions=(/sys/class/iscsi_session/*)

	# It may have been replaced, or have got other sessions to look after.
	[[ -e /proc/$1 && $(<"/proc/$1/comm") == iscsid && ! -e ${sessions[0]} ]] || return 0
	kill "$1"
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
	local session

	! find_iser_session || die "this machine is logged in to $iqn already"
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
	# By its session, since another disk may have its name by the time we go.
	device=("$session"/target*/*:"$unit")
	((!unit)) || on_down remove_scsi_device "${device[0]}"
	# Leave the disk idle: a rescan waits for the end of sd's probe.
	put "${device[0]}/rescan" 1
	scsi_disk=("${device[0]}"/scsi_disk/*)
	wait_for_udev "$disk"
}

# The integrity format says too little: ib_iser offers one even for an unprotected LUN.
iser_disk_is_protected()
{
	[[ $(<"${scsi_disk[0]}/protection_type") != 0 ]]
}
