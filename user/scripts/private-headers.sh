#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Makes the headers that rdma-core's own build would give a plug-in.
#
#   private-headers.sh RDMA_CORE FOLDER

set -euo pipefail

# shellcheck source=tools/kbuild/messages.sh
source "$(dirname "$0")/../../tools/kbuild/messages.sh"

tree=$(realpath "$1") folder=$2

pkg-config --exists libibverbs librdmacm ||
	die "the library needs libibverbs-dev, librdmacm-dev and pkgconf"
pabi=$(sed -n 's/^set(IBVERBS_PABI_VERSION "\([0-9]*\)")/\1/p' "$tree/CMakeLists.txt")
[[ $pabi ]] || die "RDMA_CORE '$1' is not the source of rdma-core"
grep -qa "verbs_register_driver_$pabi" "$(pkg-config --variable=libdir libibverbs)/libibverbs.so" ||
	die "the installed libibverbs lacks private ABI $pabi, which the source in '$1' has"

mkdir -p "$folder/kernel-abi"
ln -sfn "$tree/libibverbs" "$folder/infiniband"
python3 "$tree/buildlib/make_abi_structs.py" "$tree/kernel-headers/rdma/ib_user_verbs.h" \
	"$folder/kernel-abi/ib_user_verbs.h"
printf '#define %s\n' "IBVERBS_PABI_VERSION $pabi" 'VERBS_'{IOCTL,WRITE}'_ONLY 0' \
	'HAVE_'{BUILTIN_TYPES_COMPATIBLE_P,ISBLANK,STATEMENT_EXPR,TYPEOF}' 1' >"$folder/config.h"
