#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Prepares the cache, and hands a suite over to pytest. Only KTAP is printed.
#
#   run.sh test|test-quick|soak|test-list

# shellcheck source=tools/workbench/kbuild.sh
source "$(dirname "$0")/../workbench/kbuild.sh"

testing=$checkout/tools/testing
quick_tests=(nvme iser cargo-pi cargo-roce c-sample)

cpus=$(nproc)
# Guests wait for about a quarter of their time, which one more job fills.
[[ ${JOBS:=$((cpus < 4 ? cpus + 1 : 4))} =~ ^[1-9][0-9]?$ ]] ||
	die "JOBS must be a number from 1 to 99, not '$JOBS'"
check_timeout

# These spare the emulator a quarter of its work: bytewise string instructions (395 is FSRS), a
# level of page tables, cleared pages, moving addresses, the calibration of each CPU and retpolines.
# They also let memory that nobody has written show.
cheaper=("clearcpuid=erms,fsrm,395,pku" no5lvl init_on_alloc=0 norandmaps
	randomize_kstack_offset=off lpj=10000000 mitigations=off)
# Nothing here uses these, which cost each boot, process and module.
unused=(acpi=noirq cryptomgr.notests initcall_blacklist=load_system_certificate_list
	lsm=capability audit=0 psi=0 noautogroup)
# The last is for agent/start.sh: with HRTICK each task switch sets a timer, which is slow too.
export RSIG_TEST_APPEND="${cheaper[*]} ${unused[*]} SCHED_FEATURE=NO_HRTICK"
export APPEND="$RSIG_TEST_APPEND ${APPEND:-}"

case $1 in
test | test-quick)
	options=("$testing"/{host,guest} --seconds="${TIMEOUT:-1800}")
	# With a job on each core, a guest's CPUs would mostly spin while they wait for each other.
	export PARALLEL=${PARALLEL:-0}
	;;
soak) options=("$testing/soak" --seconds="${TIMEOUT:-21600}") ;;
test-list) options=("$testing"/{host,guest,soak} --list) ;;
esac
if [[ -n ${TEST:-} ]]; then
	options+=(--test="$TEST")
elif [[ $1 != test-list ]]; then
	[[ $1 != test-quick ]] || options+=("${quick_tests[@]/#/--test=}")
	((JOBS == 1)) || options+=(-p xdist.plugin --numprocesses="$JOBS" --dist=worksteal)
fi

ensure_stock_kernel
# Its build would take most of a case's time limit.
[[ ! $1:${TEST:-} =~ ^(test|soak):(debug-kernel.*)?$ ]] || (ensure_debug_kernel)

results=$(realpath -m -- "${OUT:-$(new_run_folder test)}")
mkdir -p "$results"
export RSIG_CHECKOUT_CACHE=$checkout_cache KSRC=$stock_kernel/source
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
status=0
"$workbench/python" -m pytest "${options[@]}" --results="$results" \
	</dev/null 3>&1 >"$results/pytest.log" || status=$?
# pytest's 4 is a refusal of its arguments.
[[ -n ${OUT:-} || $status != [04] ]] || rm -rf "$results"
exit "$status"
