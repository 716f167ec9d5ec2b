#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make clean": removes this checkout's output. The root and the kernel stay.

# shellcheck source=tools/workbench/common.sh
source "$(dirname "$0")/workbench/common.sh"

rm -rf "$checkout/user/build"
for folder in "$checkout_cache"/*/; do
	with_lock "${folder%/}.lock" rm -rf "$folder"
done
