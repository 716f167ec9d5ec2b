# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # shared with the script that sources this
# Two protected disks on each transport: a raw one with 512-byte sectors, and one with
# 4096-byte sectors for a file system.

declare -A raw_disk fs_disk
nqn=nqn.2026-01.invalid.rsig:disk
# A queue this deep drains slowly under emulation. A timeout still fails the test.
timeout_seconds=150

connect_iser()
{
	local disk

	raw_disk[iser]=$(rsig-disk up iser --backing scsi_debug)
	fs_disk[iser]=$(rsig-disk add iser --backing qemu --type 3 --sector-size 4096)
	for disk in "${raw_disk[iser]}" "${fs_disk[iser]}"; do
		echo "$timeout_seconds" >"/sys/block/${disk##*/}/device/timeout"
	done
	echo 128 >"/sys/block/${raw_disk[iser]##*/}/device/queue_depth"
	echo 4 >"/sys/block/${fs_disk[iser]##*/}/device/queue_depth"
}

# find_nvme_disk NSID: sets REPLY.
find_nvme_disk()
{
	local name folder

	for name in /sys/block/nvme*/device/subsysnqn; do
		folder=${name%/*/*}
		REPLY=/dev/${folder##*/}
		[[ -b $REPLY && -d $folder/queue ]] || continue
		[[ $(<"$name") != "$nqn" || $(<"$folder/nsid") != "$1" ]] || return 0
	done
	return 1
}

connect_nvme()
{
	local controller

	rsig-disk up nvme
	rsig-disk add nvme --sector-size 4096
	# rsig-disk's own connection has too few queues.
	nvme disconnect --nqn "$nqn"
	nvme connect --transport rdma --traddr 192.0.2.1 --trsvcid 4420 --nqn "$nqn" \
		--keep-alive-tmo "$timeout_seconds" --nr-io-queues 4 --nr-write-queues 4 --queue-size 128
	eventually find_nvme_disk 1
	raw_disk[nvme]=$REPLY
	eventually find_nvme_disk 2
	fs_disk[nvme]=$REPLY

	controller=(/sys/class/nvme-fabrics/ctl/nvme*)
	nvme_controller=${controller[0]}
	expect "the number of queues, with the admin queue" "$(<"$nvme_controller/queue_count")" 9
	expect "their depth, less one" "$(<"$nvme_controller/sqsize")" 127
}

set_up_disks()
{
	local transport disk

	modprobe rdma_rsig engine="$ENGINE"
	modprobe nvme_core multipath=0 io_timeout="$timeout_seconds" admin_timeout="$timeout_seconds"
	connect_iser
	connect_nvme
	expect_engine "$ENGINE"

	for transport in nvme iser; do
		disk=${raw_disk[$transport]}
		expect_format 1
		# These keep all but the probes at 192 blocks or fewer.
		echo 2 >"/sys/block/${disk##*/}/queue/nomerges"
		disk=${fs_disk[$transport]}
		[[ $(disk_attribute "$disk" integrity/format) == T10-DIF-* ]]
		echo 512 >"/sys/block/${disk##*/}/queue/max_sectors_kb"

		mkfs.ext4 -q -F -b 4096 "$disk"
		mkdir "/mnt/$transport"
		mount -o errors=panic "$disk" "/mnt/$transport"
	done
}

remove_disks()
{
	local transport

	for transport in nvme iser; do
		umount "/mnt/$transport"
		e2fsck -fn "${fs_disk[$transport]}"
	done
	rsig-disk down nvme
	rsig-disk down iser
	rmmod rdma_rsig
}
