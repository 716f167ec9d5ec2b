#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In an ordinary guest: puts its kernel, and an initramfs with its modules, in the given folder.

set -euo pipefail

output=$1

mkdir initramfs
cd initramfs
mkdir bin dev lib64 modules proc sys
cp "$(type -P busybox)" "$(type -P rdma)" bin
ldd bin/rdma | grep -oP '^\t(.* => )?\K/\S+' | xargs cp -t lib64
cp "$RSIG_SRC/tools/testing/soak/bochs/init" .

modprobe --show-depends --all dummy rdma_rsig rdma_conformance |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >modules/order
xargs cp -t modules <modules/order

find . | busybox cpio -o -H newc >"$output/initrd"
cp /rsig/kernel/vmlinuz "$output"
