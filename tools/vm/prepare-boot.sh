#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Puts a guest's kernel, module tree and initramfs in /rsig/run. Runs in the
# build root, where /rsig/kernel is the stock kernel or a user's build folder.
# With KERNEL=debug, /rsig/debug is there too, and is the one to boot.

set -euo pipefail

kernel=/rsig/kernel run=/rsig/run
[[ ! -d /rsig/debug ]] || kernel=/rsig/debug

# QEMU can enter it unpacked, which spares the emulator a second and more.
link_stock_kernel()
{
	local image=/rsig/build/vmlinux partial

	if [[ ! -e $image ]]; then
		partial=$(mktemp "$image.XXXXXX")
		"$kernel/source/scripts/extract-vmlinux" "$kernel/vmlinuz" >"$partial" 2>/dev/null
		mv "$partial" "$image"
	fi
	cp "$image" "$run/vmlinuz"
	ln -s "$kernel"/modules/{kernel,modules.{order,builtin,builtin.modinfo}} "$tree"
}

link_user_kernel()
{
	ln -s "$kernel/arch/x86/boot/bzImage" "$run/vmlinuz"
	ln -s "$kernel"/modules.builtin{,.modinfo} "$tree"
	sed 's|^|kernel/|; s|\.o$|.ko|' "$kernel/modules.order" >"$tree/modules.order"
	# Only the listed modules: a build folder may hold stale ones.
	mkdir -p "/tmp/links$kernel"
	sed "s|^kernel/|$kernel/|" "$tree/modules.order" | xargs -r cp -s --parents -t /tmp/links
	mv "/tmp/links$kernel" "$tree/kernel"
}

# depmod takes seconds over the stock modules. Its result depends only on what
# our modules provide and need, which most edits leave alone.
cached_depmod()
{
	local key index module partial

	key=$(for module in "$run"/updates/*.ko; do
		echo "$module"
		modinfo "$module" | grep -E '^(alias|depends|softdep|weakdep):'
		nm -j "$module" | sed -n '/^__ksymtab_/p'
	done | sha256sum | cut -c1-12)
	index=/rsig/build/depmod-$key.tar

	if [[ -e $index ]]; then
		tar -xf "$index" -C "$tree"
	else
		depmod "$release"
		partial=$(mktemp "$index.XXXXXX")
		(cd "$tree" && tar -cf "$partial" modules.*)
		mv "$partial" "$index"
	fi
}

# A guest copies the whole file each time that it loads a module.
strip_modules()
{
	strip --strip-debug "$run"/updates/*.ko
}

# Opening its libraries over 9p takes more than half of a program's start, so those that start
# most often, mainly for rsig-disk, are kept in the guest's memory.
preload_programs()
{
	local programs

	mapfile -t programs < <(type -P bash flock ip iscsiadm iscsid ln lsblk mkdir modprobe \
		mount nvme rdma realpath rm rmdir rmmod setsid sleep tc udevadm)
	mkdir -p preloaded/{bin,lib}
	cp -t preloaded/bin "${programs[@]}"
	ldd "${programs[@]}" | grep -oP '^\t(.* => )?\K/\S+' | sort -u | xargs cp -t preloaded/lib
}

make_initramfs()
{
	mkdir /tmp/initramfs
	cd /tmp/initramfs
	preload_programs
	cp /usr/bin/busybox .
	cp /rsig/src/tools/guest/initramfs-init init
	modprobe -S "$release" --show-depends -a virtio_pci virtio_console 9pnet_virtio 9p |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >load-order
	xargs -r cp -t . <load-order
	find . | busybox cpio -o -H newc >"$run/initramfs" 2>/dev/null
}

objtree=$kernel
[[ -e $kernel/.config ]] || objtree=$kernel/headers
release=$(cut -d'"' -f2 "$objtree/include/generated/utsrelease.h")
tree=/usr/lib/modules/$release

strip_modules
mkdir "$tree"
# depmod prefers updates/ to a kernel's own module of the same name.
ln -s "$run/updates" "$tree"
if [[ $objtree == "$kernel" ]]; then
	link_user_kernel
	depmod "$release"
else
	link_stock_kernel
	cached_depmod
fi
make_initramfs
