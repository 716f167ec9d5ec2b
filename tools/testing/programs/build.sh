#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs make in a folder, as on a machine that has the library installed and no checkout.
#
#   build.sh FOLDER

# shellcheck source=tools/workbench/library.sh
source "$(dirname "$0")/../../workbench/library.sh"

build()
{
	build_library
	sandbox --tmpfs /rsig/src --tmpfs /rsig/rdma-core \
		--ro-bind "$library_build/installed/usr/local" /usr/local \
		--bind "$1" /mnt make -s -C /mnt CFLAGS='-O2 -Wall -Wextra -Werror'
}

ensure_rdma_core
with_library_lock build "$1"
