#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In the build root: boots a Debian folder from a disk twice, with no network, and then has ISA-L
# check the tuples of the files that it served.
#
#   boot.sh FOLDER RELEASE LOG_FOLDER

set -euo pipefail

folder=$1 release=$2 logs=$3

# boot NUMBER
boot()
{
	# tools/vm/machine.py has the reasons for no_timer_check and for one CPU. A getty would hang up
	# the port that check.sh writes to.
	timeout 1800 qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none \
		-machine q35,sata=off -accel tcg -cpu max -smp 1 -m 2G \
		-serial "file:$logs/console$1.log" \
		-drive file=disk.img,format=raw,if=virtio,cache=unsafe \
		-kernel "$folder/boot/vmlinuz-$release" -initrd "$folder/boot/initrd.img-$release" \
		-append "root=/dev/vda rw console=ttyS0 no_timer_check panic=-1 oops=panic panic_on_warn=1 \
			systemd.mask=serial-getty@ttyS0.service"
	grep "check: boot $1 passed" "$logs/console$1.log"
}

# check_tuples FILE PI_TYPE SECTOR_SIZE: at least the 2 MiB that check.sh copies must have them.
check_tuples()
{
	local checked

	debugfs -R "dump $1 /tmp/medium" disk.img
	debugfs -R "dump $1.protection /tmp/medium.protection" disk.img
	checked=$(python3 "$RSIG_SRC/tools/testing/selftests/rsig/lib/check_file_tuples.py" \
		/tmp/medium "$2" "$3")
	rm /tmp/medium{,.protection}
	echo "$checked tuples of $1 agree with ISA-L"
	((checked * $3 >= 2 << 20))
}

trap 'rm -f disk.img' EXIT
mkfs.ext4 -q -d "$folder" disk.img 8G
boot 1
boot 2
# LIO holds its files open, so the root cannot be unmounted. 1 means that the journal was replayed.
e2fsck -p -E journal_only disk.img || (($? == 1))
check_tuples /srv/disk.img 1 512
check_tuples /srv/second.img 1 4096
