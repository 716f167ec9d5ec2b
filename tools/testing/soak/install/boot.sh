#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In the build root: boots a Debian folder from a disk twice, with no network, and then copies
# out the files that it served.
#
#   boot.sh FOLDER RELEASE OUTPUT_FOLDER

set -euo pipefail

folder=$1 release=$2 output=$3

# boot NUMBER
boot()
{
	# tools/vm/machine.py has the reasons for no_timer_check and for one CPU. A getty would hang up
	# the port that check.sh writes to.
	timeout 1800 qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none \
		-machine q35,sata=off -accel tcg -cpu max -smp 1 -m 2G \
		-serial "file:$output/console$1.log" \
		-drive file=disk.img,format=raw,if=virtio,cache=unsafe \
		-kernel "$folder/boot/vmlinuz-$release" -initrd "$folder/boot/initrd.img-$release" \
		-append "root=/dev/vda rw console=ttyS0 no_timer_check panic=-1 oops=panic panic_on_warn=1 \
			systemd.mask=serial-getty@ttyS0.service"
	grep "check: boot $1 passed" "$output/console$1.log"
}

trap 'rm -f disk.img' EXIT
mkfs.ext4 -q -d "$folder" disk.img 8G
boot 1
boot 2
# LIO holds its files open, so the root cannot be unmounted. 1 means that the journal was replayed.
e2fsck -p -E journal_only disk.img || (($? == 1))
for file in {disk,second}.img{,.protection}; do
	debugfs -R "cat /srv/$file" disk.img >"$output/$file"
done
