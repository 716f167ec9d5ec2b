#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Follows install.rst and setup.rst in a clean Debian 13, boots it twice with its own kernel and
# systemd, and removes rsig again. That root never sees the checkout.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/workbench/root.sh
source "$RSIG_SRC/tools/workbench/root.sh"
set +eu
source "$RSIG_SRC/tools/testing/host-lib.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/manual.sh
source "$RSIG_SRC/tools/testing/selftests/rsig/lib/manual.sh"

machines=$(new_run_folder install)
trap 'rm -rf --one-file-system "$machines"' EXIT
fresh=$machines/fresh
machine=$machines/machine

# Runs standard input as root in $machine, and in the folder $1.
on_machine()
{
	local name options=() commands

	commands=$(cat)
	for name in {http,https,no}_proxy; do
		[[ ! -v $name ]] || options+=(--setenv "$name" "${!name}")
	done
	((EUID == 0)) || options+=(--unshare-user --uid 0 --gid 0)
	bwrap --die-with-parent --unshare-pid --bind "$machine" / --dev /dev --proc /proc \
		--ro-bind /etc/resolv.conf /etc/resolv.conf --ro-bind /etc/hosts /etc/hosts \
		--clearenv "${options[@]}" --setenv PATH /usr/sbin:/usr/bin \
		--setenv DEBIAN_FRONTEND noninteractive --setenv RELEASE "${release:-}" \
		--chdir "${1:-/root}" bash -eo pipefail -c "$commands"
}

make_fresh_machine()
{
	local machine=$fresh

	bootstrap "$fresh" \
		ca-certificates,e2fsprogs,initramfs-tools,kmod,open-iscsi,rdma-core,systemd-sysv,udev
	touch "$fresh/etc/hosts"
	sed -i /path-exclude/d "$fresh"/etc/dpkg/dpkg.cfg.d/*mmdebstrap
	printf 'APT::Sandbox::User "root";\nAPT::Install-Recommends "false";\n' \
		>"$fresh/etc/apt/apt.conf.d/test"
	{
		printf 'MIRROR=%q\n' "$(awk '{ print $2; exit }' "$fresh/etc/apt/sources.list")"
		manual_blocks install kernel
	} | on_machine
	touch "$fresh.ready"
}

start_machine()
{
	[[ -e $fresh.ready ]] || make_fresh_machine
	rm -rf --one-file-system "$machine"
	cp -a "$fresh" "$machine"
	release=$(basename "$machine"/usr/lib/modules/*)
}

# Every file with its size and time, less what apt, dpkg and DKMS keep for themselves.
# depmod rewrites its files, so those are listed by their contents.
list_files()
(
	cd "$machine"
	find . -regextype posix-extended \
		-regex '\./(root|run|tmp|var/(cache|log|lib/(apt|dpkg|dkms/mok\..*)))' -prune -o \
		-regex './usr/lib/modules/[^/]*/modules\..*' -exec sha256sum {} + -o \
		-type d -printf '%p\n' -o -printf '%p %s %T@\n' | LC_ALL=C sort
)

# expect_only_additions: other packages' files are as they were.
expect_only_additions()
{
	list_files | LC_ALL=C comm -23 before - | sed '/\/modules\.[a-z.]*$/d' >changed
	diff /dev/null changed
}

# build_samples FOLDER: builds copies of the machine's C and Rust samples, in /root.
build_samples()
{
	local sample

	for sample in c rust; do
		cp -r "$machine$1/$sample" "$machine/root/$sample"
		manual_blocks install ulp | on_machine "/root/$sample"
	done
}

# A failure here would stop apt, and leave that kernel without an initramfs.
expect_unfit_kernel_skipped()
{
	on_machine <<-'EOF'
		mkdir /lib/modules/7.99
		cp -a "$(realpath "/lib/modules/$RELEASE/build")" /usr/src/unfit
		ln -s /usr/src/unfit /lib/modules/7.99/build
		sed -i 's|^KBUILD_OUTPUT=.*|KBUILD_OUTPUT=/usr/src/unfit|' /usr/src/unfit/Makefile
		sed -i /NET_UDP_TUNNEL/d /usr/src/unfit/include/config/auto.conf
		dkms autoinstall -k 7.99
		grep 'lacks CONFIG_NET_UDP_TUNNEL' /var/lib/dkms/rdma-rsig/*/build/make.log
		rm -r /lib/modules/7.99 /usr/src/unfit
	EOF
}

# Nothing is typed after the boot: the manual's service brings the disks up.
boot_and_check()
{
	local installed=$machine machine=$machines/booted

	rm -rf --one-file-system "$machine"
	cp -a "$installed" "$machine"
	{
		echo SIZE=64M
		manual_blocks setup link medium loop nvme-{target,initiator} iser-{target,initiator}
	} >"$machine/etc/rsig.sh"
	cp "$RSIG_SRC"/tools/testing/soak/install/*.service "$machine/etc/systemd/system"
	cp "$RSIG_SRC/tools/testing/soak/install/check.sh" "$machine/root"
	{
		manual_blocks setup service
		echo systemctl enable check.service network.service
	} | on_machine

	(cd "$machines" && "$RSIG_SRC/tools/in-root" \
		"$RSIG_SRC/tools/testing/soak/install/boot.sh" booted "$release" "$OUT")
	rm -rf --one-file-system "$machine"
}

package_installs_protects_and_purges()
{
	start_machine
	rsig_make deb OUT="$machine/root"
	on_machine <<-'EOF'
		apt-get satisfy -y "$(dpkg-deb -f ./*.deb Depends)" "$(dpkg-deb -f ./*.deb Recommends)"
	EOF
	list_files >before

	manual_blocks install package | on_machine
	cat "$machine/var/lib/dkms/rdma-rsig"/*/{build,"$release/x86_64/log"}/make.log /dev/null
	expect_only_additions
	[[ -f $machine/usr/share/man/man8/rsig-disk.8.gz ]]
	expect_unfit_kernel_skipped
	build_samples /usr/share/doc/rdma-rsig-dkms/examples
	boot_and_check

	manual_blocks install purge | on_machine
	list_files | diff before -
}

clone_installs_protects_and_uninstalls()
{
	start_machine
	git clone --quiet --bare --no-local "$RSIG_SRC" "$machine/root/origin.git"
	{
		manual_blocks install tools
		echo git clone file:///root/origin.git rsig
	} | on_machine
	list_files >before

	manual_blocks install source | on_machine /root/rsig
	expect_only_additions
	[[ -f $machine/usr/local/share/man/man8/rsig-disk.8 ]]
	on_machine /root/rsig <<<'git status --porcelain' | diff /dev/null -
	cp -r "$machine/root/rsig/samples" "$machine/root"
	mv "$machine/root/rsig" "$machines/clone"
	build_samples /root/samples
	boot_and_check

	mv "$machines/clone" "$machine/root/rsig"
	manual_blocks install uninstall | on_machine /root/rsig
	list_files | diff before -
}

run_cases package_installs_protects_and_purges clone_installs_protects_and_uninstalls
