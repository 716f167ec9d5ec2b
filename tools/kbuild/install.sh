#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Installs or removes what "make KDIR=dir" and "make user" have built. Like the kernel's own
# targets it builds nothing, since root may have another rustc.
#
#   install.sh modules_install|install|uninstall

set -euo pipefail

checkout=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tools/kbuild/messages.sh
source "$checkout/tools/kbuild/messages.sh"

target=$1 folder=${INSTALL_MOD_DIR:-updates}
export KDIR=${KDIR:-/lib/modules/$(uname -r)/build}
PATH+=:/usr/sbin:/sbin

if [[ $target == uninstall && $KDIR =~ /lib/modules/([^/]+)/build/?$ ]]; then
	# The headers may be gone by now.
	release=${BASH_REMATCH[1]}
else
	"$checkout/tools/kbuild/check-paths.sh"
	release=$(cut -d'"' -f2 "$KDIR/include/generated/utsrelease.h")
fi
root=${INSTALL_MOD_PATH:+$(realpath -m -- "$INSTALL_MOD_PATH")}
tree=$root/lib/modules/$release
build=$(realpath -m -- "${MO:-$checkout}")

system=$checkout/tools/system prefix=$root/usr/local

# The DKMS package's source has no library.
make_user()
{
	[[ -d $checkout/user ]] || return 0
	DESTDIR=$root MAKEFLAGS='' make -s -C "$checkout/user" O="$build/user/build" "$1"
	[[ -n $root ]] || ldconfig
}

install_library()
{
	if [[ -e $build/user/build/librsigdv.so.1 ]]; then
		make_user install
	else
		say "the library is not built, so only the kernel can use the device;" \
			"for user verbs, run \"make user\" and install again"
	fi
}

install_system_files()
{
	local file mode

	while read -r file; do
		mode=644
		[[ $file != sbin/* ]] || mode=755
		install -D -m "$mode" "$system/$file" "$prefix/$file"
	done < <(find "$system" -type f -printf '%P\n')
}

# All kernels share them, so they go with the last.
remove_system_files()
{
	local file kit

	for kit in "$root"/lib/modules/*/rsig; do
		[[ ! -d $kit || -L $kit ]] || return 0
	done
	while read -r file; do
		rm -f "$prefix/$file"
	done < <(find "$system" -type f -printf '%P\n')
	[[ ! -e $prefix/lib/librsigdv.so.1 ]] || make_user uninstall
	rmdir "$prefix"/{lib/{modprobe.d,rsig-disk,udev/rules.d,udev},share/man/man8} 2>/dev/null || true
}

[[ $folder =~ ^[-[:alnum:]_/]+$ && $folder/ != rsig/* ]] ||
	die "INSTALL_MOD_DIR must be a plain name other than rsig, not '$folder'"
[[ ! -L $tree/rsig ]] || die "the DKMS package has installed rsig; first purge rdma-rsig-dkms"

if [[ $target == uninstall ]]; then
	rm -rf "$tree/rsig" "$tree/$folder"/{rdma_rsig,rdma_ulp,rust_blk}.ko*
	rmdir "$tree/$folder" 2>/dev/null || true
	remove_system_files
else
	[[ $(modinfo -F vermagic "$build/rdma_rsig.ko" 2>/dev/null) == "$release "* ]] ||
		die "the modules are not built for Linux $release; first run: make KDIR=$KDIR"
	MAKEFLAGS='' make -C "$KDIR" M="$checkout" MO="$build" INSTALL_MOD_PATH="$root" modules_install
fi
if [[ $target == install ]]; then
	"$checkout/tools/kbuild/install-kit.sh" "$build" "$(realpath -- "$KDIR")" "$tree/rsig"
	install_system_files
	install_library
fi

# Kbuild leaves depmod out if the kernel has no System.map, as with Debian's headers.
[[ ! -e $tree/modules.order ]] || depmod -b "${root:-/}" "$release"
