#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stock nvme-rdma to stock nvmet-rdma, protected over one rsig device.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/ulp.sh
source "$(dirname "$0")/lib/ulp.sh"

# nvme-cli rounds three blocks up to 1560 bytes.
refused_handover_is_explained()
{
	find_disks
	random_file /tmp/blocks 1536
	random_file /tmp/tuples 24
	mark_kernel_log
	fails_with 'Input/output error' nvme write "$disk" --block-count 2 --force \
		--data /tmp/blocks --data-size 1536 --metadata /tmp/tuples --metadata-size 24
	expect_logged '^rdma_rsig: work request refused: .*whole number.* 1560 data and 24 protection'
}

test_ulp nvme refused_handover_is_explained
