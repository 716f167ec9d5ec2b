#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "rsig-disk --file" keeps what is in a file, and its targets admit only named initiators.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "$(dirname "$0")/lib/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$(dirname "$0")/lib/disk.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/veth.sh
source "$(dirname "$0")/lib/veth.sh"

# shellcheck disable=SC2016 # it must stay text
file='/tmp/files/-my "disk" $(touch ran);*.img'

after_failure()
{
	disconnect_all
}

# expect_tuples FILE PI_TYPE SECTOR_SIZE
expect_tuples()
{
	local checked

	checked=$(python3 "$RSIG_SRC/tools/testing/selftests/rsig/lib/check_file_tuples.py" "$@")
	expect_at_least "the number of tuples that ISA-L agrees with" "$checked" $((io_length / $3))
}

contents()
{
	find /tmp/files -type f -exec cksum {} + | sort
}

# serve TRANSPORT OPTION...
serve()
{
	connect "$@" "${across_veth[@]}"
}

# is_refused TEXT OPTION...
is_refused()
{
	fails_with "$1" rsig-disk up iser "${across_veth[@]}" "${@:2}"
}

files_outlast_the_connection()
{
	local suffix

	serve nvme --file "${file##*/}" --size 4mib --type 3 --sector-size 4096
	expect_format 3
	expect "the medium" "$(rsig-disk show nvme backing)" "$file"
	is_refused 'is served already' --file "$file"
	for suffix in '' .protection .rsig; do
		cp "$file$suffix" "copy$suffix"
	done
	is_refused 'is a copy' --file copy
	random_file /tmp/kept "$io_length"
	write_direct "$disk" 0 /tmp/kept
	mkfs.ext4 -q -F -E lazy_itable_init=0 "$disk"
	mount "$disk" /mnt
	cp /tmp/kept /mnt
	umount /mnt
	rsig-disk down nvme
	expect_tuples "$file" 3 4096

	serve iser --file "$file"
	expect_format 3
	expect "the sector size" "$(disk_attribute "$disk" queue/logical_block_size)" 4096
	mount -o ro "$disk" /mnt
	cmp /tmp/kept /mnt/kept
	umount /mnt
	rsig-disk down iser
	[[ ! -e ran ]]
}

nothing_is_reformatted()
{
	local before

	cp "$file" grown
	cp "$file.protection" grown.protection
	cp "$file.rsig" grown.rsig
	truncate --size +4K grown
	cp "$file" bare
	cp "$file.rsig" bare.rsig
	cp "$file.protection" orphan.protection
	head -c 1000 /dev/urandom >odd
	before=$(contents)

	is_refused 'has --type 3' --file "$file" --type 1
	is_refused 'has --sector-size 4096' --file "$file" --sector-size 512
	is_refused 'is never resized' --file "$file" --size 2M
	is_refused 'belongs to' --file "$file.protection"
	is_refused 'does not fit' --file grown
	is_refused 'is lost' --file bare
	is_refused "orphan.protection' is there" --file orphan --size 4M
	is_refused 'not a multiple of 512' --file odd
	is_refused '--size makes a new disk' --file new
	is_refused 'no room' --file new --size 1000T
	is_refused 'has a comma' --file new,fd_dev_size=512 --size 4M
	is_refused 'longer than 255' --file "$(printf %0250d 0)" --size 4M
	is_refused 'not a regular file' --file /dev/null
	expect "the files" "$(contents)" "$before"
}

# They are also kept up to date for an initiator without PI.
tuples_of_another_tool_are_kept()
{
	rm "$file.rsig"
	is_refused 'name it with --type' --file "$file"
	serve iser --file "$file" --type 3 --no-pi
	expect "the sector size" "$(disk_attribute "$disk" queue/logical_block_size)" 4096
	write_direct "$disk" "$io_offset" /tmp/kept
	blkdiscard --force --zeroout --offset "$io_offset" --length 8K "$disk"
	read_direct "$disk" "$io_offset" 8192 | cmp -n 8192 - /dev/zero
	rsig-disk down iser
	expect pi_enable "$(</sys/module/ib_iser/parameters/pi_enable)" Y
	expect_tuples "$file" 3 4096
}

plain_image_is_protected_from_its_next_write()
{
	random_file /tmp/image 65536
	cp /tmp/image image
	serve "$1" --file image
	expect_format 1
	expect_data "$disk" 0 /tmp/image
	write_direct "$disk" 0 /tmp/image

	# The file rots.
	dd if=/dev/zero of=image bs=16 seek=40 count=1 conv=notrunc status=none
	! read_direct "$disk" 512 512 >/dev/null || fail "a damaged block was read"
	read_direct "$disk" 0 512 | cmp -n 512 - /tmp/image
	rsig-disk down "$1"
	rm image*
}

stranger_is_refused_by_nvme()
{
	local host=nqn.2026-01.invalid.rsig:friend
	local login=(nvme connect --transport rdma --traddr "$target_address" --keep-alive-tmo 60
		--nqn nqn.2026-01.invalid.rsig:disk)

	rsig-disk up nvme --target-only "${across_veth[@]}" --file "$file" --allow "$host"$'\n'
	mark_kernel_log
	fails_with 'could not add new controller' "${login[@]}"
	expect_logged 'connect by host .* not allowed'
	"${login[@]}" --hostnqn "$host" --hostid 00000000-0000-4000-8000-000000000009
	nvme disconnect --nqn nqn.2026-01.invalid.rsig:disk
	rsig-disk down nvme
}

stranger_is_refused_by_iser()
{
	local login=(iscsiadm --mode node --targetname iqn.2026-01.invalid.rsig:disk
		--portal "$target_address" --interface iser)

	rsig-disk up iser --target-only "${across_veth[@]}" --file "$file" \
		--allow iqn.2026-01.invalid.rsig:friend
	setsid iscsid --foreground </dev/null &>/dev/null &
	eventually grep -q @ISCSIADM /proc/net/unix
	"${login[@]}" --op new
	"${login[@]}" --op update --name node.session.initial_login_retry_max --value 1
	mark_kernel_log
	# LIO's disconnection can overtake its answer, so only its log is sure to have the cause.
	fails_with 'Could not login' "${login[@]}" --login
	expect_logged 'rsig:node1 is not authorized'
	rsig-disk down iser

	rsig-disk up iser --target-only "${across_veth[@]}" --file "$file" \
		--allow InitiatorName=IQN.2026-01.invalid.rsig:Node1
	"${login[@]}" --login
	"${login[@]}" --logout
	rsig-disk down iser
}

mkdir /tmp/files
cd /tmp/files || exit
add_veth_links mtu 9000
run_cases \
	files_outlast_the_connection \
	nothing_is_reformatted \
	tuples_of_another_tool_are_kept \
	'plain_image_is_protected_from_its_next_write '{nvme,iser} \
	stranger_is_refused_by_{nvme,iser}
