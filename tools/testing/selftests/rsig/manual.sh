#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs the commands of Documentation/setup.rst as they stand.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck disable=SC2034,SC2153 # the manual's commands share their variables

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "$(dirname "$0")/lib/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$(dirname "$0")/lib/disk.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/manual.sh
source "$(dirname "$0")/lib/manual.sh"

FILE='/tmp/my disk.img' SIZE=8M
nvmet=/sys/kernel/config/nvmet
controllers=/sys/class/nvme-fabrics/ctl

# Runs the code blocks with these names, in this shell. Later cases get the variables too.
follow()
{
	local commands name

	commands=$(manual_blocks setup "$@")
	eval "$commands"
	for name in TARGET UUID STORE LOOP NQN TPG ACL; do
		[[ ! -v $name ]] || echo "$name=${!name@Q}"
	done >/tmp/variables
}

resume()
{
	# shellcheck disable=SC1091 # follow wrote it
	source /tmp/variables
}

# new_disk_is_ready PATTERN: sets disk.
new_disk_is_ready()
{
	local path

	for path in $1; do
		disk=/dev/${path##*/}
		[[ ! -b $disk || $(<"$path/size") == 0 ]] || return 0
	done
	return 1
}

connect_by_hand()
{
	local -A pattern=(
		[nvme]='/sys/devices/virtual/nvme-subsystem/*/nvme*n1'
		[iser]='/sys/class/iscsi_session/*/device/target*/*/block/*'
	)

	transport=$1
	follow "$1-initiator"
	eventually new_disk_is_ready "${pattern[$1]}"
	udevadm wait "$disk"
	expect_format 1
}

expect_disk_protected()
{
	expect_protected_io
	mark_kernel_log
	set_injector data send
	fails_protection read_direct "$disk" "$io_offset" 4096
	set_injector off
}

# With its first try, and without an error in the log.
expect_used_blocks_can_be_zeroed()
{
	mark_kernel_log
	write_direct "$disk" $((io_offset + io_length)) /tmp/data
	blkdiscard --force --zeroout --offset $((io_offset + io_length)) --length 64K "$disk"
	read_direct "$disk" $((io_offset + io_length)) 65536 | cmp -n 65536 - /dev/zero
	expect_not_logged 'WRITE_SAME|error'
}

expect_tuples()
{
	local checked

	checked=$(python3 "$RSIG_SRC/tools/testing/selftests/rsig/lib/check_file_tuples.py" "$FILE" 1 512)
	expect_at_least "the number of tuples that ISA-L agrees with" "$checked" $((io_length / 512))
}

nvme_is_protected()
{
	follow link medium loop nvme-target
	fails_with 'could not add new controller' nvme connect --transport rdma --traddr "$TARGET" \
		--nqn "$NQN" --hostnqn nqn.2026-01.invalid.rsig:stranger \
		--hostid 00000000-0000-4000-8000-000000000009
	connect_by_hand nvme
	expect_disk_protected
	expect_used_blocks_can_be_zeroed

	mkfs.ext4 -q -F -E lazy_itable_init=0,lazy_journal_init=0 "$disk"
	mount "$disk" /mnt
	cp /tmp/data /tmp/kept
	cp /tmp/data /mnt/kept
	umount /mnt
	expect_tuples
}

# has_paths NUMBER
has_paths()
{
	local paths

	paths=$(compgen -G "/sys/block/${disk##*/}/multipath/*" | wc -l)
	((paths == $1))
}

# Sets disk and transport again.
find_nvme_disk()
{
	transport=nvme
	new_disk_is_ready '/sys/devices/virtual/nvme-subsystem/*/nvme*n1'
}

block_is_readable()
{
	read_direct "$disk" 0 4096 >/dev/null
}

block_is_unreadable()
{
	! block_is_readable
}

# What the manual warns of, and its cure.
path_without_pi_breaks_the_disk_until_a_rescan()
{
	local first

	resume
	find_nvme_disk
	first=("$controllers"/nvme*)
	modprobe -a nvmet_tcp nvme_tcp
	mkdir "$nvmet/ports/3"
	echo tcp >"$nvmet/ports/3/addr_trtype"
	echo ipv4 >"$nvmet/ports/3/addr_adrfam"
	echo "$TARGET" >"$nvmet/ports/3/addr_traddr"
	echo 4421 >"$nvmet/ports/3/addr_trsvcid"
	ln -s "$nvmet/subsystems/$NQN" "$nvmet/ports/3/subsystems/"
	nvme connect --transport tcp --traddr "$TARGET" --trsvcid 4421 --nqn "$NQN" --keep-alive-tmo 60
	eventually has_paths 2
	expect "the integrity format" "$(disk_attribute "$disk" integrity/format)" none

	echo 1 >"$(dirname "$(grep -lx tcp "$controllers"/nvme*/transport)")/delete_controller"
	rm "$nvmet/ports/3/subsystems/$NQN"
	mark_counters
	mark_kernel_log
	block_is_unreadable
	# nvmet refuses the command's length, before it has asked rsig for anything.
	expect_logged 'sct 0x0 / sc 0xf'
	expect_rise sig_blocks_checked 0

	nvme ns-rescan "/dev/${first[0]##*/}"
	eventually block_is_readable
	expect_format 1
}

second_path_takes_over()
{
	local first

	resume
	find_nvme_disk
	first=("$controllers"/nvme*) TARGET2=198.51.100.1
	ip link add eth1 up type dummy
	ip address add "$TARGET2/24" dev eth1
	rdma link add rsig1 type rsig netdev eth1
	follow nvme-second-port
	nvme connect --transport rdma --traddr "$TARGET2" --nqn "$NQN" --keep-alive-tmo 60
	eventually has_paths 2
	echo 1 >"${first[0]}/delete_controller"

	link=rsig1
	expect_format 1
	mark_counters
	block_is_readable
	expect_rise sig_blocks_checked 16
	follow nvme-disconnect
}

# As after a reboot.
medium_is_served_again_unchanged()
{
	local before uuid

	resume
	echo 0 >"$nvmet/subsystems/$NQN/namespaces/1/enable"
	rm "$LOOP/lun/lun_0/disk"
	rmdir "$STORE"
	before=$(cksum "$FILE"*) uuid=$UUID
	follow medium
	expect "the files" "$(cksum "$FILE"*)" "$before"
	expect "the UUID" "$UUID" "$uuid"
}

iscsid_is_listening()
{
	grep -q @ISCSIADM /proc/net/unix
}

iser_is_protected()
{
	resume
	# As rdma-core does.
	modprobe ib_iser
	expect pi_enable "$(</sys/module/ib_iser/parameters/pi_enable)" Y
	eventually iscsid_is_listening
	follow iser-target
	expect generate_node_acls "$(<"$TPG/attrib/generate_node_acls")" 0
	connect_by_hand iser
	mount -o ro "$disk" /mnt
	cmp /tmp/kept /mnt/kept
	umount /mnt

	expect_disk_protected
	expect_used_blocks_can_be_zeroed
	expect_tuples
	follow iser-disconnect
}

iser_serves_a_disk_with_pi()
{
	resume
	modprobe scsi_debug dev_size_mb=8 dif=1 dix=1 guard=0 delay=0
	eventually new_disk_is_ready '/sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*'
	MEDIUM=$disk
	rm "$ACL/lun_0/lun_0" "$TPG/lun/lun_0/disk"
	follow disk-medium
	ln -s "$STORE" "$TPG/lun/lun_0/"
	ln -s "$TPG/lun/lun_0" "$ACL/lun_0/"

	connect_by_hand iser
	expect_disk_protected
	expect_used_blocks_can_be_zeroed
	follow iser-disconnect
}

modprobe dummy numdummies=0
ip link add eth0 up type dummy
ip address add 192.0.2.1/24 dev eth0
setsid iscsid --foreground </dev/null &>/dev/null &

run_cases \
	nvme_is_protected \
	path_without_pi_breaks_the_disk_until_a_rescan \
	second_path_takes_over \
	medium_is_served_again_unchanged \
	iser_is_protected \
	iser_serves_a_disk_with_pi
