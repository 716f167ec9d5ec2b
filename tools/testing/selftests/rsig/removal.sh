#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kind of teardown under protected I/O, once. "make soak" repeats them, and looks for leaks.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/teardown.sh
source "$(dirname "$0")/lib/teardown.sh"

# Otherwise the core would warn, and free the CQ while it is in use.
removal_waits_for_a_straggler()
{
	use_peers soft
	objects straggle
	mark_kernel_log
	delete_link
	expect "the number of late frees" "$(count_logged 'straggler frees')" 1
	expect_logged 'removal waits for ib_isert'
	expect_not_logged 'still has a PD'
	rdma link add "$link" type rsig netdev "net-$link"
	remove_peers
}

run_cases \
	'use nvme soft' \
	io_survives_controller_reset \
	'survives nvme '{remove_target,delete_link,delete_netdev,unload_module} \
	'still_works nvme' \
	'use iser mlx5' \
	'survives iser '{delete_link,delete_netdev,unload_module} \
	'still_works iser' \
	'destroys_busy_qps soft 1' \
	removal_waits_for_a_straggler \
	unload_module
