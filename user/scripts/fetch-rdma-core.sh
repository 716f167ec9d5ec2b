#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unpacks the source package of the installed libibverbs as FOLDER. It comes from the archives
# that apt uses already; they need no deb-src line, and apt's own state stays as it is.
#
#   fetch-rdma-core.sh FOLDER

set -euo pipefail

# shellcheck source=tools/kbuild/messages.sh
source "$(dirname "$0")/../../tools/kbuild/messages.sh"

folder=$(realpath -m -- "$1")
scratch=$folder.partial
otherwise="or name the source of the installed rdma-core in RDMA_CORE"
options=(
	-qq -o Acquire::Retries=3 -o APT::Sandbox::User=root
	-o Dir::Cache="$scratch" -o Dir::State::Lists="$scratch/lists"
	-o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=-
)

# shellcheck disable=SC2016 # dpkg's syntax
version=$(dpkg-query -W -f '${source:Version}\n' libibverbs-dev 2>/dev/null | sed -n 1p) || true
if [[ -z $version ]] || ! command -v dpkg-source >/dev/null; then
	die "the library needs libibverbs-dev and dpkg-dev; install them, $otherwise"
fi

rm -rf "$scratch" "$folder"
mkdir -p "$scratch/lists/partial"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# shellcheck disable=SC2016 # apt's syntax
apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' \
	'Component: main' | sort -u >sources.list
# An unrelated archive may be broken; the download shows whether that matters.
apt-get "${options[@]}" update || true
apt-get "${options[@]}" source --download-only "rdma-core=$version" ||
	die "the source of rdma-core $version cannot be downloaded;" \
		"upgrade libibverbs-dev, $otherwise"
# apt has checked it against the archive's signature.
dpkg-source -q --no-check -x ./*.dsc source
mv -T source "$folder"
