# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Builds the module, and the modules that use it, into the cache.

# shellcheck source=tools/workbench/debug-kernel.sh
source "${BASH_SOURCE[0]%/*}/debug-kernel.sh"

# Folders of the checkout whose modules are built like a user's own.
companion_folders=(samples tools/testing/selftests/rsig/modules)

kbuild_options=(--no-print-directory -j"$(nproc)")

# Whether the build root has the compilers that built the kernel in $kdir.
root_compilers_match()
{
	grep -qxF "CONFIG_RUSTC_VERSION_TEXT=\"$(sandbox rustc --version)\"" "$kdir/.config" &&
		grep -q "^CONFIG_CC_VERSION_TEXT=.*gcc.*$(sandbox gcc --version | sed -n '1s/^gcc//p')" \
			"$kdir/.config"
}

select_user_kernel()
{
	local source

	kdir=$(realpath -m -- "$KDIR")
	[[ -f $kdir/.config && -f $kdir/Module.symvers ]] ||
		die "KDIR '$KDIR' is not a built kernel: it needs .config and Module.symvers"
	ensure_root
	build=$checkout_cache/kdir-$(digest "$kdir")
	sandbox_options+=(--ro-bind "$kdir" /rsig/kernel)

	if ! root_compilers_match; then
		kbuild_kernel=$kdir kbuild_runner=()
		if grep -qx CONFIG_CC_IS_CLANG=y "$kdir/.config"; then
			kbuild_options+=(LLVM="${LLVM:-1}")
		fi
	elif [[ -d $kdir/source ]]; then
		# An O= build knows its own and its source's absolute path.
		source=$(realpath "$kdir/source")
		kbuild_kernel=$kdir
		kbuild_runner=(sandbox --tmpfs /usr/src
			--ro-bind "$source" "$source" --ro-bind "$kdir" "$kdir")
	else
		kbuild_kernel=/rsig/kernel kbuild_runner=(sandbox)
	fi
}

# Sets build (this checkout's output for the kernel), kbuild_kernel (the kernel's
# path as Kbuild sees it) and kbuild_runner (empty for the host's own tools).
select_kernel()
{
	local flavour=${KERNEL:-stock}

	flavour=${flavour,,}
	[[ $flavour =~ ^(stock|debug)$ ]] || die "KERNEL must be stock or debug, not '$KERNEL'"
	if [[ -n ${KDIR:-} ]]; then
		[[ -z ${KERNEL:-} ]] || die "KERNEL and KDIR each choose a kernel; give only one"
		select_user_kernel
	elif [[ $flavour == debug ]]; then
		ensure_debug_kernel
		kbuild_kernel=/rsig/debug
		build=$checkout_cache/${debug_kernel##*/}
		kbuild_runner=(sandbox)
		kbuild_options+=(LLVM=1)
	else
		ensure_stock_kernel
		kbuild_kernel=/rsig/kernel/headers
		build=$checkout_cache/${stock_kernel##*/}
		kbuild_runner=(sandbox)
	fi
}

# kbuild FOLDER NAME: builds the modules in FOLDER into $build/NAME.
kbuild()
{
	local folder=$1 name=$2 src=$checkout out=$build runner=() variables=()

	mkdir -p "$build/$name"
	if ((${#kbuild_runner[@]})); then
		src=/rsig/src out=/rsig/build
		runner=("${kbuild_runner[@]}" --bind "$build" "$out")
		if [[ $folder/ == "$checkout"/* ]]; then
			folder=$src${folder#"$checkout"}
		else
			runner+=(--ro-bind "$folder" /rsig/modules)
			folder=/rsig/modules
		fi
	fi
	if [[ $name != module ]]; then
		variables=(
			RSIG_SRC="$src" RSIG_BUILD="$out/module" KCPPFLAGS="-I$src/include"
			KBUILD_EXTRA_SYMBOLS="$out/module/Module.symvers"
		)
	fi
	"${runner[@]}" make -C "$kbuild_kernel" M="$folder" MO="$out/$name" \
		"${kbuild_options[@]}" "${variables[@]}" modules >&2 ||
		die "the build of $1 failed"
}

# Builds the checkout. Sets outputs to the folders that hold its modules.
build_checkout()
{
	local folder folders=() state

	outputs=("$build/module")
	for folder in "${companion_folders[@]}"; do
		if [[ -f $checkout/$folder/Kbuild ]]; then
			folders+=("$folder")
			outputs+=("$build/${folder//\//-}")
		fi
	done

	# Kbuild takes seconds to find nothing to do, and our own kernels never change.
	state=$(digest "$root" "$(find_checkout_files ! -name '*.py' ! -name '*.rst' \
		! -path './user/*' ! -path './tools/testing/user/*' -printf '%p %C@\n')")
	[[ -n ${KDIR:-} || ! -e $build/built-$state ]] || return 0

	say "building the modules"
	rm -f "$build"/built-*
	kbuild "$checkout" module
	for folder in "${folders[@]}"; do
		kbuild "$checkout/$folder" "${folder//\//-}"
	done
	touch "$build/built-$state"
}

check_user_modules()
{
	[[ -z ${MODULES:-} || -f $MODULES/Kbuild || -f $MODULES/Makefile ]] ||
		die "MODULES '$MODULES' is not a folder with a Kbuild or a Makefile"
}

# Builds the checkout and then MODULES, whose output comes last in outputs.
build_all()
{
	local folder name

	build_checkout
	if [[ -n ${MODULES:-} ]]; then
		folder=$(realpath -- "$MODULES")
		name=user-$(digest "$folder")
		kbuild "$folder" "$name"
		outputs+=("$build/$name")
	fi
}

with_build_lock()
{
	with_lock "$build.lock" "$@"
}
