#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make bench": runs the groups in $BENCH, or all, and reports on them.

# shellcheck source=tools/workbench/common.sh
source "$(dirname "$0")/../workbench/common.sh"

bench=$checkout/tools/bench
# Last comes "loss", in which rxe may end the run.
all_groups=(native plain wire pi iser iser-pi wire-pi growth memory loss)

check_settings()
{
	local group

	IFS=', ' read -ra groups <<<"${BENCH:-${all_groups[*]}}"
	for group in "${groups[@]}"; do
		[[ " ${all_groups[*]} " == *" $group "* ]] ||
			die "BENCH must name some of ${all_groups[*]}, not '$group'"
	done
	[[ ${ROUNDS:=5} =~ ^[1-9][0-9]?$ ]] ||
		die "ROUNDS must be a number from 1 to 99, not '$ROUNDS'"
}

# in_guests NODES SCRIPT: each guest that measures leaves its results in a file.
in_guests()
{
	local folder=$OUT/$group

	rm -f "$folder"/{,node?/}results.json
	# The kernel hands the arguments that it does not know to the script.
	APPEND="${APPEND:-} BENCH=$group ROUNDS=$ROUNDS" SCRIPT=$bench/$2 OUT=$folder \
		TIMEOUT=${TIMEOUT:-$((300 + 120 * ROUNDS))} "$checkout/tools/vm.sh" "$1" >&2
	rm -f "$folder"/{,node?/}nvme-ns*.img
	find "$folder" -name results.json -exec cat {} +
}

run_groups()
{
	local group

	for group in "${groups[@]}"; do
		case $group in
		native) "$bench/native.sh" ;;
		growth) MODULES=$bench/growth in_guests 1 growth.sh ;;
		memory) in_guests 2 memory.sh ;;
		# Two guests get as many CPUs together as one has alone.
		wire* | loss) CPUS=${CPUS:-1} in_guests 2 storage.sh ;;
		*) in_guests 1 storage.sh ;;
		esac
	done
}

check_settings
OUT=$(realpath -m -- "${OUT:-$checkout_cache/bench}")
mkdir -p "$OUT"
export OUT
cd "$checkout" || exit
run_groups </dev/null | tools/in-root tools/bench/report.py "$OUT"
say "bench.json and bench.svg are in $OUT"
