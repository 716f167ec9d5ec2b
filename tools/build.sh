#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make": builds the library, and the modules for the stock or the debug kernel, in the build root.

# shellcheck source=tools/workbench/kbuild.sh
source "$(dirname "$0")/workbench/kbuild.sh"
# shellcheck source=tools/workbench/library.sh
source "$workbench/library.sh"

check_user_modules
select_kernel
ensure_rdma_core
[[ -z ${V:-} ]] || kbuild_options+=(V="$V")
with_library_lock build_library
with_build_lock build_all
say "built $build/module/rdma_rsig.ko"
