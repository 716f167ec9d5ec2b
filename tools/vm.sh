#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make vm" and "make vm2": checks the settings, builds, and hands over to
# tools/vm in the build root. The guest's file system is that sandbox.
#
#   vm.sh NODES

# shellcheck source=tools/workbench/kbuild.sh
source "$(dirname "$0")/workbench/kbuild.sh"
# shellcheck source=tools/workbench/library.sh
source "$workbench/library.sh"

nodes=$1

check_settings()
{
	if [[ -z ${SCRIPT:-} ]]; then
		((nodes == 1)) || die "two guests need SCRIPT=file"
	elif [[ ! -r $SCRIPT || -d $SCRIPT ]]; then
		die "SCRIPT '$SCRIPT' is not a readable file"
	fi

	[[ ${GDB:=0} =~ ^(0|1|wait)$ ]] || die "GDB must be 0, 1 or wait, not '$GDB'"
	if [[ -z ${SCRIPT:-} || $GDB != 0 ]]; then
		: "${TIMEOUT:=14400}"
	fi
	: "${TIMEOUT:=600}"
	check_timeout
	[[ ${ICOUNT:=0} == [01] ]] || die "ICOUNT must be 0 or 1, not '$ICOUNT'"
	if ((ICOUNT)); then
		# Each guest would have a clock of its own, and the CPUs of one would share it.
		[[ $nodes == 1 && ${CPUS:=1} == 1 ]] || die "ICOUNT=1 needs one guest with one CPU"
	fi
	[[ ${CPUS:=2} =~ ^[1-9][0-9]{0,2}$ && $CPUS -le 255 ]] ||
		die "CPUS must be a number from 1 to 255, not '$CPUS'"

	[[ ${MEM:=2G} =~ ^([1-9][0-9]{0,6})([MmGg]?)$ ]] ||
		die "MEM must be a size like 512M or 4G, not '$MEM'"
	memory_mib=${BASH_REMATCH[1]}
	[[ ${BASH_REMATCH[2]^} != G ]] || memory_mib=$((memory_mib * 1024))
	((memory_mib >= 256)) || die "MEM must be at least 256M, not '$MEM'"

	[[ ${PARALLEL:=1} == [01] ]] || die "PARALLEL must be 0 or 1, not '$PARALLEL'"
	[[ ${TOLERATE:=} =~ ^[A-Za-z0-9_]*$ ]] ||
		die "TOLERATE must be the name of a kernel function, not '$TOLERATE'"

	check_user_modules
	if [[ -n ${OUT:-} ]] && ! { mkdir -p -- "$OUT" && [[ -w $OUT ]]; }; then
		die "OUT '$OUT' is not a writable folder"
	fi
}

check_user_kernel_boots()
{
	local option

	[[ -f $kdir/arch/x86/boot/bzImage && -f $kdir/modules.order ]] ||
		die "KDIR '$KDIR' cannot boot: it needs arch/x86/boot/bzImage and modules.order"
	for option in 9P_FS BLK_DEV_INITRD DEVTMPFS INOTIFY_USER NET_9P_VIRTIO SERIAL_8250_CONSOLE \
		TMPFS VIRTIO_CONSOLE VIRTIO_PCI; do
		grep -q "^CONFIG_$option=" "$kdir/.config" ||
			die "KDIR '$KDIR' cannot boot: it needs CONFIG_$option"
	done
}

# Copies the modules, so that a later build cannot change a running guest.
build_and_snapshot()
{
	local output object name

	build_all
	mkdir "$run/updates"
	for output in "${outputs[@]}"; do
		while read -r object; do
			name=$(basename "$object" .o)
			cp "$output/${object%.o}.ko" "$run/updates/${name//-/_}.ko"
		done <"$output/modules.order"
	done
}

# Lays out what "make install" puts beside the modules. As it is done here, a boot pays nothing.
build_and_install_user_space()
{
	local installed=$run/installed

	build_library
	cp -rT "$library_build/installed" "$installed"
	cp -rT "$checkout/tools/system" "$installed/usr/local"
	cp -rT "$root/etc/libibverbs.d" "$installed/etc/libibverbs.d"
	chmod -R a+rX "$installed"
	sandbox_options+=(
		--ro-bind "$installed/usr/local" /usr/local
		--ro-bind "$installed/etc/libibverbs.d" /etc/libibverbs.d
		--ro-bind "$installed/etc/ld.so.cache" /etc/ld.so.cache
	)
}

# Links $run/script to the script, which keeps its neighbours in the guest.
share_script()
{
	local script

	script=$(realpath -- "$SCRIPT")
	if [[ ! -f $script ]]; then
		cat -- "$SCRIPT" >"$run/script"
	elif [[ $script == "$checkout"/* ]]; then
		ln -s "/rsig/src${script#"$checkout"}" "$run/script"
	else
		sandbox_options+=(--ro-bind "${script%/*}/" /rsig/host/script)
		ln -s "/rsig/script/${script##*/}" "$run/script"
	fi
}

# The slab allocator's sheaves keep pointers to what they have handed out, which hides leaks
# from kmemleak; a cache with any debugging has none. The rest allows for the kernel's slowness.
add_debug_arguments()
{
	local arguments=(
		slub_debug=F rcupdate.rcu_cpu_stall_timeout=120 watchdog_thresh=60
		sysctl.kernel.hung_task_timeout_secs=600
		nvme_core.io_timeout=120 nvme_core.admin_timeout=120
	)

	APPEND="${arguments[*]} ${APPEND:-}"
}

make_run_folders()
{
	run=$(new_run_folder boot)
	trap 'rm -rf "$run"' EXIT
	mkdir "$run/modules"
	out=$(realpath -- "${OUT:-$(new_run_folder out)}")
}

check_settings
select_kernel
ensure_rdma_core
[[ -z ${KDIR:-} ]] || check_user_kernel_boots
[[ ! -v debug_kernel ]] || add_debug_arguments
make_run_folders
[[ -z ${SCRIPT:-} ]] || share_script
kbuild_options+=(-s)
with_build_lock build_and_snapshot
with_library_lock build_and_install_user_space

sandbox_options+=(
	--bind "$run" /rsig/run --bind "$run/modules" /usr/lib/modules
	--bind "$out" /rsig/host/out --dir /rsig/host/script --dir /rsig/script --dir /rsig/out
	--dir /rsig/preloaded
)
# While they still have their debug symbols.
[[ $GDB == 0 ]] || cp -rT "$run/updates" "$out/modules"
sandbox --bind "$build" /rsig/build /rsig/src/tools/vm/prepare-boot.sh

accelerator=tcg
((PARALLEL && !ICOUNT)) || accelerator+=,thread=single
# /dev/kvm can exist, and never run a guest, where the CPU has neither flag.
if ((!ICOUNT)) && [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
	accelerator=kvm
	sandbox_options+=(--dev-bind /dev/kvm /dev/kvm)
fi

if [[ $GDB != 0 ]]; then
	((nodes == 1)) || say "each guest has its own gdb.sock, in node1 and node2"
	say "to attach: cd ${out@Q} && gdb -ex 'target remote gdb.sock'"
fi

sandbox --chdir /rsig/src/tools python3 -m vm --nodes="$nodes" --cpus="$CPUS" \
	--memory-mib="$memory_mib" --timeout="$TIMEOUT" --accelerator="$accelerator" \
	--gdb="$GDB" --append="${APPEND:-}" --tolerate="$TOLERATE" --icount="$ICOUNT" ||
	die "logs and disk images are in $out"
[[ -n ${OUT:-} ]] || rm -rf "$out"
