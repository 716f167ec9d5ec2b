# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Builds user/ in the build root, and installs it into the cache for guests.

# shellcheck source=tools/workbench/sandbox.sh
source "${BASH_SOURCE[0]%/*}/sandbox.sh"

library_build=$checkout_cache/user-${root##*/}

fetch_rdma_core()
{
	mkdir -p "${rdma_core%/*}"
	host_apt_settings >"${rdma_core%/*}/apt.conf"
	online_sandbox --bind "${rdma_core%/*}" /rsig/fetch \
		--setenv APT_CONFIG /rsig/fetch/apt.conf \
		/rsig/src/user/scripts/fetch-rdma-core.sh "/rsig/fetch/${rdma_core##*/}"
}

download_rdma_core()
{
	[[ -d $rdma_core ]] || step "downloading the source of rdma-core" rdma-core fetch_rdma_core
}

# Sets rdma_core to the source of the root's libibverbs, and shows it in the sandbox.
ensure_rdma_core()
{
	local version

	ensure_root
	version=$(sed -n '/^Package: libibverbs1$/,/^$/s/^Version: //p' "$root/var/lib/dpkg/status")
	rdma_core=$cache/rdma-core/$version
	[[ -d $rdma_core ]] || with_lock "$cache/setup.lock" download_rdma_core
	sandbox_options+=(--ro-bind "$rdma_core" /rsig/rdma-core --setenv RDMA_CORE /rsig/rdma-core)
}

# library_state PATTERN: a digest of the library's sources, and of the files that match.
library_state()
{
	digest "$(find_checkout_files \( -path './user/*' -o -path './include/uapi/*' \
		-o -path './rust/abi/*' -o -path './rust/pi/*' -o -path './rust/verbs/*' \
		-o -path "$1" \) -printf '%p %C@\n')"
}

# Leaves in $library_build/installed what "make install" would add to the root, and the tests.
build_library()
{
	local state installed=$library_build/installed
	local in_build=(sandbox --bind "$library_build" /rsig/build)
	local make=(make -s -C /rsig/src/user O=/rsig/build/objects)

	state=$(library_state './tools/testing/user/*')
	[[ ! -e $library_build/built-$state ]] || return 0

	say "building the library"
	rm -rf "$library_build"/built-* "$installed"
	mkdir -p "$library_build"
	"${in_build[@]}" "${make[@]}" -j"$(nproc)" all tests >&2 || die "the build of user/ failed"
	"${in_build[@]}" "${make[@]}" install install-tests DESTDIR=/rsig/build/installed >&2
	"${in_build[@]}" make -s -C /rsig/src/tools/testing/user -j"$(nproc)" O=/rsig/build/user-test \
		LIBRARY=/rsig/build/objects DESTDIR=/rsig/build/installed >&2 ||
		die "the build of tools/testing/user failed"
	"${in_build[@]}" --ro-bind "$installed/usr/local" /usr/local \
		ldconfig -X --ignore-aux-cache -C /rsig/build/installed/etc/ld.so.cache
	touch "$library_build/built-$state"
}

with_library_lock()
{
	with_lock "$library_build.lock" "$@"
}
