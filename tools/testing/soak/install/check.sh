#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On the installed machine, after rsig.service: the disks are protected, and the samples run.
# The first boot makes file systems, and the second finds their files.

set -eEu -o pipefail
trap 'echo "check: line $LINENO failed: $BASH_COMMAND"; journalctl --no-pager -u rsig' ERR

injector=/sys/kernel/debug/rdma_rsig/rsig0/corrupt
nvme_disk=/dev/disk/by-id/nvme-uuid.$(</srv/disk.img.uuid)
iser_disk=/dev/disk/by-path/ip-192.0.2.1:3260-iscsi-iqn.2026-01.com.example:disk-lun-0
second_disk=(--file /srv/second.img --size 32M --sector-size 4096 --address 198.51.100.1)

counter()
{
	rdma statistic show link rsig0/1 | grep -oP "\b$1 \K[0-9]+"
}

# check_disk DEVICE FORMAT
check_disk()
{
	local disk checked errors

	udevadm wait --timeout 300 --settle "$1"
	disk=$(realpath "$1")
	[[ $(<"/sys/block/${disk##*/}/integrity/format") == "$2" ]]

	checked=$(counter sig_blocks_checked) errors=$(counter sig_guard_errors)
	dd if="$disk" of=/dev/null bs=64K count=16 iflag=direct status=none
	(($(counter sig_blocks_checked) > checked))
	(($(counter sig_guard_errors) == errors))

	echo data send >"$injector"
	if dd if="$disk" of=/dev/null bs=4K count=1 iflag=direct status=none; then
		false
	fi
	echo off >"$injector"
	(($(counter sig_guard_errors) > errors))
}

# check_sample FILE PARAMETER
check_sample()
{
	dmesg --clear
	insmod "$@"
	[[ $(dmesg) == *"bad guard in block 5"* ]]
}

# On blocks that hold data, which mkfs.ext4 has to zero.
make_file_system()
{
	dd if=/root/data of="$1" bs=64K oflag=direct status=none
	mkfs.ext4 -q -F -E lazy_itable_init=0,lazy_journal_init=0 "$1"
	mount "$1" /media
	cp /root/data /media
	umount /media
}

expect_data()
{
	mount "$1" /media
	cmp /root/data /media/data
	umount /media
}

check_disks()
{
	check_disk "$nvme_disk" T10-DIF-TYPE1-CRC
	check_disk "$iser_disk" T10-DIF-TYPE1-IP
}

# It ends with one file system mounted, as the manual says, and unsynced.
first_boot()
{
	local disk

	head -c 2M /dev/urandom >/root/data
	udevadm wait --timeout 300 --settle "$iser_disk"
	make_file_system "$iser_disk"
	check_disks

	disk=$(rsig-disk up iser "${second_disk[@]}")
	make_file_system "$disk"
	rsig-disk down iser

	runuser -u nobody -- ibv_devinfo -d rsig0 | grep PORT_ACTIVE

	modprobe rdma_ulp
	check_sample /root/c/ib_sig_sample.ko device=rsig0
	check_sample /root/rust/rust_sig_sample.ko ipv4=0xc0000201

	echo "$nvme_disk /mnt ext4 _netdev,x-systemd.requires=rsig.service" >>/etc/fstab
	systemctl daemon-reload
	systemctl start mnt.mount
	cp /root/data /mnt/late
}

second_boot()
{
	local disk

	cmp /root/data /mnt/data
	cmp /root/data /mnt/late
	umount /mnt
	e2fsck -fn "$nvme_disk"
	udevadm wait --timeout 300 --settle "$iser_disk"
	expect_data "$iser_disk"
	check_disks

	disk=$(rsig-disk up nvme "${second_disk[@]}")
	expect_data "$disk"
	rsig-disk down nvme
}

systemctl is-active rsig.service
if [[ ! -e /root/data ]]; then
	first_boot
	echo "check: boot 1 passed"
else
	second_boot
	echo "check: boot 2 passed"
fi
