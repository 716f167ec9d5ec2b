#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The options of rsig-disk, its refusals and its clean-up.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "$(dirname "$0")/lib/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$(dirname "$0")/lib/disk.sh"

after_failure()
{
	disconnect_all
}

# Everything that "up" may make, except for loaded modules and QEMU's disks.
inventory()
{
	shopt -s nullglob
	echo /sys/class/{net,infiniband,iscsi_session}/* /sys/class/nvme-fabrics/ctl/nvme* \
		/sys/block/sd* /sys/kernel/config/nvmet/{hosts,ports,subsystems}/* \
		/sys/kernel/config/target/{core/*_[0-9]*,iscsi/iqn*,loopback/naa*} /run/rsig-disk/* \
		/{etc,var/lib}/iscsi/nodes/*/*
	ip -oneline address show scope global
	grep -o @ISCSIADM /proc/net/unix || true
}

expect_inventory()
{
	expect "what is set up" "$(inventory)" "$1"
}

bad_arguments_are_refused()
{
	local text arguments

	rsig-disk --help | grep -e --initiator-only
	while IFS='|' read -r text arguments; do
		read -ra arguments <<<"$arguments"
		fails_with "$text" rsig-disk "${arguments[@]}"
	done <<-'END'
		the command must be|
		the transport must be|up srp
		unknown option '--fast'|up nvme --fast
		--type needs a value|up nvme --type
		--type must be one of 1, 3|up nvme --type=2
		--sector-size must be|up nvme --sector-size 520
		--provider must be|up nvme --provider siw
		--backing must be|up nvme --backing tape
		--address must be|up iser --address ../x
		--backing does not go with --file|up nvme --file x --backing file
		--size needs --file|up nvme --size 1G
		--size must be|up nvme --file x --size 1.5G
		is too large|up nvme --file x --size 99999999999T
		not the name of an nvme initiator|up nvme --allow nqn.a/../b
		--type does not go with|up nvme --backing /dev/sda --type 3
		exclude each other|up nvme --target-only --initiator-only
		--target-only needs --netdev|up nvme --target-only
		both be IPv4|up nvme --initiator-only --netdev lo --address 2001:db8::1 --source 192.0.2.2
		nvme is not up|down nvme
		iser is not up|show iser disk
	END
	RSIG_DISK_ALLOW='' fails_with 'needs --allow' rsig-disk up nvme --target-only --netdev lo
	expect_inventory "$pristine"
}

failed_set_up_leaves_nothing()
{
	# shellcheck disable=SC2016 # it must stay text
	local odd='$(touch /tmp/ran);`touch /tmp/ran`'

	fails_with "no netdev '$odd'" rsig-disk up nvme --netdev "$odd"
	fails_with "/$odd is not a block device" rsig-disk up nvme --backing "/$odd"
	fails_with 'ip address add' rsig-disk up nvme --address 192.0.2.256
	[[ ! -e /tmp/ran ]]
	expect_inventory "$pristine"
}

# This fails at the last step, so everything has to be reversed.
unprotected_medium_is_refused()
{
	modprobe brd rd_nr=1 rd_size=4096
	fails_with 'came up unprotected' rsig-disk up "$1" --backing /dev/ram0
	expect_inventory "$pristine"
}

# gives PI_TYPE SECTOR_SIZE TRANSPORT BACKING
gives()
{
	connect "$3" --type "$1" --sector-size "$2" --backing "$4"
	expect_format "$1"
	expect "the sector size" "$(disk_attribute "$disk" queue/logical_block_size)" "$2"
	expect_protected_io
	expect_data "$(rsig-disk show "$3" backing)" "$io_offset" /tmp/data
	rsig-disk down "$3"
	expect_inventory "$pristine"
}

# is_unprotected TRANSPORT OPTION...
is_unprotected()
{
	connect "$@"
	expect "the integrity format" "$(disk_attribute "$disk" integrity/format)" none
	random_file /tmp/data "$io_length"
	write_direct "$disk" "$io_offset" /tmp/data
	expect_data "$disk" "$io_offset" /tmp/data
	rsig-disk down "$1"
}

two_disks_share_a_link()
{
	connect iser --backing file
	connect nvme
	fails_with 'up already' rsig-disk up nvme
	rsig-disk down iser
	fails_with 'which is not rxe' rsig-disk up iser --provider rxe
	expect_protected_io

	mkfs.ext4 -q -F "$disk" 4M
	mount "$disk" /mnt
	fails_with "$disk is mounted" rsig-disk down nvme
	umount /mnt
	mkswap --quiet "$disk" 1024
	swapon "$disk"
	fails_with "$disk is mounted" rsig-disk down nvme
	swapoff "$disk"
	rsig-disk down nvme
	expect_inventory "$pristine"
}

pristine=$(inventory)
run_cases \
	bad_arguments_are_refused \
	failed_set_up_leaves_nothing \
	'unprotected_medium_is_refused '{nvme,iser} \
	'gives 3 4096 nvme qemu' \
	'gives 1 4096 nvme scsi_debug' \
	'gives 3 512 iser scsi_debug' \
	'gives 1 4096 '{nvme,iser}' file' \
	'is_unprotected '{nvme,iser}' --no-pi' \
	'is_unprotected nvme --provider rxe' \
	two_disks_share_a_link
