# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Set-up steps that explain their failure and record how to reverse them.

wait_seconds=60

die()
{
	echo "rsig-disk: $*" >&2
	exit 1
}

# Runs a command, whose output is shown only if it fails.
run()
{
	local output

	# A redirection of the command itself would cost a second fork.
	output=$(exec 2>&1; "$@") || die "'$*' failed${output:+: $output}"
}

# load MODULE [PARAMETER...]. The test saves time: starting a program is slow under emulation.
load()
{
	[[ -d /sys/module/$1 ]] || run modprobe "$@"
}

# put FILE VALUE
put()
{
	echo "$2" >"$1" || die "cannot write '$2' to $1; dmesg may say why"
}

# wait_for WHAT COMMAND...
wait_for()
{
	local deadline=$((SECONDS + wait_seconds))

	until "${@:2}"; do
		((SECONDS < deadline)) || die "$1 did not appear within $wait_seconds s"
		sleep 0.1
	done
}

# Records a command in $undo_log.
on_down()
{
	echo "${*@Q}" >>"${undo_log:?}"
}

# Runs the commands of a log, last first, and carries on after a failure.
undo()
{
	local commands index words output status=0 rmdir="'rmdir' '/"

	[[ -f $1 ]] || return 0
	mapfile -t commands <"$1"
	for ((index = ${#commands[@]} - 1; index >= 0; index--)); do
		eval "words=(${commands[index]})"
		# One start of rmdir takes a whole run of folders.
		while ((index)) && [[ ${commands[index]} == "$rmdir"* ]] &&
			[[ ${commands[index - 1]} == "$rmdir"* ]]; do
			eval "words+=(${commands[--index]#* })"
		done
		if ! output=$(exec 2>&1; "${words[@]}"); then
			echo "rsig-disk: ${words[*]} failed: $output" >&2
			status=1
		fi
	done
	rm "$1"
	return "$status"
}

# Makes configfs objects, parents first. If one fails, the others are still recorded.
make_objects()
{
	local path output status=0

	for path; do
		[[ ! -e $path ]] || die "$path exists already"
	done
	output=$(exec 2>&1; mkdir "$@") || status=$?
	for path; do
		[[ ! -d $path ]] || on_down rmdir "$path"
	done
	((status == 0)) || die "$output"
}

# link_object TARGET NAME
link_object()
{
	run ln -s "$1" "$2"
	on_down rm "$2"
}

# Neither the disk nor a partition may be mounted, be swap, or lie under LVM, RAID or the like.
require_unused()
{
	local holder

	[[ -b $1 ]] || return 0
	[[ $(lsblk --noheadings --output MOUNTPOINTS "$1") != *[^[:space:]]* ]] || die "$1 is mounted"
	for holder in /sys/class/block/"${1##*/}"{,/"${1##*/}"*}/holders/*; do
		[[ ! -e $holder ]] || die "$1 is in use by ${holder##*/}"
	done
}

# find_disk SYSFS_FOLDER: sets REPLY to the disk's node, once it is usable.
find_disk()
{
	[[ -d $1 && -b /dev/${1##*/} && $(<"$1/size") != 0 ]] && REPLY=/dev/${1##*/}
}

# Zeroing a protected LIO disk fails until our rule has been applied to it.
wait_for_udev()
{
	run udevadm wait --timeout "$wait_seconds" "$1"
}
