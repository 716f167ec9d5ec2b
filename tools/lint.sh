#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make lint": runs the linters and prints KTAP. With --format, "make fmt".
#
#   lint.sh [LINTER...]

# shellcheck source=tools/workbench/kbuild.sh
source "$(dirname "$0")/workbench/kbuild.sh"
# shellcheck source=tools/workbench/ruff.sh
source "$workbench/ruff.sh"

linters=(kbuild_clippy cargo_clippy rustfmt layers checkpatch shellcheck ruff mypy mandoc)

# Sorts the checkout's files by language. Scripts may have no suffix.
find_sources()
{
	local file first

	rust_files=() c_files=() shell_files=() python_files=()
	while IFS= read -r -d '' file; do
		case $file in
		*.mod.c | *_generated.c | *_generated.rs) ;;
		*.rs) rust_files+=("$file") ;;
		*.[ch]) c_files+=("$file") ;;
		*.sh) shell_files+=("$file") ;;
		*.py) python_files+=("$file") ;;
		*)
			IFS= read -r -n 80 first <"$file" || true
			case $first in
			'#!'*sh) shell_files+=("$file") ;;
			'#!'*python3) python_files+=("$file") ;;
			esac
			;;
		esac
	done < <(find_checkout_files -type f -printf '%P\0')
}

lint_kbuild_clippy()
{
	build+=-clippy
	kbuild_options+=(-s CLIPPY=1 KRUSTFLAGS=-Dwarnings KCFLAGS=-Werror CONFIG_OBJTOOL_WERROR=y)
	with_build_lock build_checkout
}

lint_cargo_clippy()
{
	tools/in-root cargo clippy --quiet --workspace --all-targets -- -Dwarnings
}

lint_rustfmt()
{
	sandbox rustfmt --check "${rust_files[@]}"
}

lint_layers()
{
	sandbox tools/check_layers.py rust/*/lib.rs rust/rdma/ulp/lib.rs \
		samples/nvme_host/rust_nvme_host.rs \
		drivers/infiniband/core/ib_sig.rs drivers/infiniband/sw/rsig/rsig.rs \
		user/staged/lib.rs
}

# checkpatch IGNORED_TYPES FILE...: it is slow, so it skips what has passed as it is now.
checkpatch()
{
	local passed files

	passed=$checkout_cache/checkpatch-$(digest "$stock_kernel" "$1" "$(<tools/lint.sh)")
	mkdir -p "$checkout_cache" && touch "$passed" && sha256sum "${@:2}" >"$passed.now" || return
	mapfile -t files < <(grep -vxFf "$passed" "$passed.now" | cut -c67-)
	((${#files[@]})) || return 0
	# Given a repository, it calls spdxcheck.py, which needs the kernel's own.
	sandbox --setenv GIT_DIR /none \
		/rsig/kernel/source/scripts/checkpatch.pl --root=/rsig/kernel/source \
		--quiet --no-summary --terse --show-types --ignore "$1" --file "${files[@]}" &&
		mv "$passed.now" "$passed"
}

lint_checkpatch()
{
	local file kernel=() user=() exports=drivers/infiniband/core/sig_exports.c

	for file in "${c_files[@]}"; do
		case $file in
		"$exports") ;;
		user/*) user+=("$file") ;;
		*) kernel+=("$file") ;;
		esac
	done
	# An export cannot follow its function when that is written in Rust, and libibverbs'
	# error numbers are positive.
	checkpatch '' "${kernel[@]}" && checkpatch EXPORT_SYMBOL "$exports" &&
		checkpatch USE_NEGATIVE_ERRNO "${user[@]}"
}

lint_shellcheck()
{
	sandbox shellcheck --external-sources --source-path=SCRIPTDIR:/rsig/kernel/source \
		--format=gcc "${shell_files[@]}"
}

ruff()
{
	sandbox --setenv RUFF_NO_CACHE true /rsig/ruff/bin/ruff --quiet "$@" "${python_files[@]}"
}

lint_ruff()
{
	ruff check && ruff format --diff
}

lint_mypy()
{
	mkdir -p "$checkout_cache/mypy"
	sandbox --bind "$checkout_cache/mypy" /rsig/mypy \
		mypy --cache-dir=/rsig/mypy --no-error-summary "${python_files[@]}"
}

lint_mandoc()
{
	# Its style messages include pages that the build root lacks.
	sandbox mandoc -T lint -W warning tools/system/share/man/man*/* user/*/*.[1-8]
}

lint()
{
	local linter

	# The kernel's helpers are not written for errexit.
	set +e
	# shellcheck source=tools/testing/selftests/kselftest/ktap_helpers.sh
	source "$stock_kernel/source/tools/testing/selftests/kselftest/ktap_helpers.sh"
	ktap_print_header
	ktap_set_plan "${#linters[@]}"
	for linter in "${linters[@]}"; do
		if "lint_$linter" 2>&1 | sed 's/^/# /'; then
			ktap_test_pass "$linter"
		else
			ktap_test_fail "$linter"
		fi
	done
	ktap_finished
}

format()
{
	sandbox_options+=(--bind "$checkout" /rsig/src)
	sandbox rustfmt "${rust_files[@]}"
	ruff check --select=I --fix
	ruff format
}

unset KDIR KERNEL OUT
select_kernel
ensure_ruff
cd "$checkout" || exit
sandbox_options+=(--chdir /rsig/src)
find_sources

if [[ ${1:-} == --format ]]; then
	format
else
	(($# == 0)) || linters=("$@")
	lint
fi
