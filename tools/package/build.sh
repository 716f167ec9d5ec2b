#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make deb": builds the DKMS package and the library's in the build root, into dist/ or OUT.
#
#   build.sh [any]	only the library's

# shellcheck source=tools/workbench/library.sh
source "$(dirname "$0")/../workbench/library.sh"

contents=(
	COPYING Documentation Kbuild Makefile README.md drivers include rust samples user
	tools/kbuild tools/package/dkms-hook.sh tools/system
)

build_packages()
{
	local source=$run/rsig

	mkdir "$source"
	sed 's|^/||; s|/$||' "$checkout/.gitignore" |
		tar -c -C "$checkout" --exclude-from=- --exclude={Cargo.toml,benches,tests} \
			"${contents[@]}" -C tools/package debian | tar -x -C "$source"
	sandbox --bind "$run" /rsig/run --chdir /rsig/run/rsig \
		dpkg-buildpackage --build="$kinds" --no-sign --no-check-builddeps
}

kinds=${1:-binary}
dist=$(realpath -m -- "${OUT:-$checkout/dist}")
ensure_rdma_core
run=$(new_run_folder deb)
trap 'rm -rf "$run"' EXIT

step "building the packages" deb build_packages
for package in "$run"/*.deb; do
	install -D -m 644 -t "$dist" "$package"
	say "built $dist/${package##*/}"
done
