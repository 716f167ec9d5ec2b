#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# With the quirks off, samples/fixes cures what ulp-bugs and ulp-plain-host show of the stock ULPs.
# shellcheck disable=SC2317 # run_cases calls the cases

source "$RSIG_SRC/tools/testing/host-lib.sh"

# with_fixes TARGET SCRIPT
with_fixes()
{
	rsig_make "$1" MODULES="$RSIG_SRC/samples/fixes" \
		SCRIPT="$RSIG_SRC/tools/testing/host/ulp-fixes/$2"
}

fixed_ulps_need_no_quirks()
{
	with_fixes vm guest.sh
}

fixed_nvmet_serves_a_host_without_pi()
{
	with_fixes vm2 plain-host.sh
}

# The one fault that ulp-bugs cannot show.
stock_nvme_rdma_crashes_without_its_quirk()
{
	fails_with 'NULL pointer dereference' \
		rsig_make vm SCRIPT="$RSIG_SRC/tools/testing/reproducers/nvme-read-without-data.sh"
}

run_cases \
	fixed_ulps_need_no_quirks \
	fixed_nvmet_serves_a_host_without_pi \
	stock_nvme_rdma_crashes_without_its_quirk
