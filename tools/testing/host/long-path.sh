#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe-oF between two guests, over a long path and through a bottleneck.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/host/wire/host.sh
source "$RSIG_SRC/tools/testing/host/wire/host.sh"

# NVMe has a QP for each CPU.
little_crosses_twice_and_rxe_answers_probes()
{
	rsig_make vm2 SCRIPT="$parts/in-turn.sh" CPUS=4 TIMEOUT=1500 \
		APPEND="${APPEND:-} PARTS=slow,rxe-probes"
}

run_cases little_crosses_twice_and_rxe_answers_probes
