#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Protected I/O, the loss of the netdev under it, and a corruption caught. Only this kernel checks
# alignment, which iSER's work requests lack.

# shellcheck source=tools/testing/selftests/rsig/lib/teardown.sh
source "$RSIG_SRC/tools/testing/selftests/rsig/lib/teardown.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/leaks.sh
source "$RSIG_SRC/tools/testing/selftests/rsig/lib/leaks.sh"

run_cases \
	'use nvme soft' \
	'survives nvme delete_netdev' \
	'still_works nvme' \
	'use iser mlx5' \
	'still_works iser' \
	unloads_without_a_leak \
	debug_checks_are_on
