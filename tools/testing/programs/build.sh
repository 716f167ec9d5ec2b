#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs make in a folder, as on a machine that has the library's package and no checkout.
# It leaves the package's library there too.
#
#   build.sh FOLDER

# shellcheck source=tools/workbench/library.sh
source "$(dirname "$0")/../../workbench/library.sh"

package=$library_build-package

unpack_package()
{
	local state

	state=$(library_state './tools/package/*')
	[[ ! -e $package/built-$state ]] || return 0
	rm -rf "$package"
	OUT=$package "$checkout/tools/package/build.sh" any
	sandbox --bind "$package" /mnt --chdir /mnt sh -c 'dpkg-deb -x rdma-rsig-verbs_*.deb root'
	touch "$package/built-$state"
}

build()
{
	local libdir=/usr/lib/x86_64-linux-gnu

	unpack_package
	sandbox --tmpfs /rsig/src --tmpfs /rsig/rdma-core --ro-bind "$package/root" /rsig/package \
		--setenv PKG_CONFIG_SYSROOT_DIR /rsig/package \
		--setenv PKG_CONFIG_PATH "/rsig/package$libdir/pkgconfig" \
		--bind "$1" /mnt make -s -C /mnt CFLAGS='-O2 -Wall -Wextra -Werror'
	cp "$package/root$libdir/librsigdv.so.1" "$1"
}

ensure_rdma_core
with_lock "$package.lock" build "$1"
