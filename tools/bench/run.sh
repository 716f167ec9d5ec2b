#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make bench": runs the groups in $BENCH, or all, and reports on them.

# shellcheck source=tools/workbench/common.sh
source "$(dirname "$0")/../workbench/common.sh"

bench=$checkout/tools/bench
all_groups=(
	native cost congestion perftest-cost plain wire pi iser iser-pi wire-pi perftest growth memory
	loss rust-host pipelining software-path
)

check_settings()
{
	local group

	if [[ -n ${BASELINE:-} ]]; then
		[[ -f $BASELINE ]] || die "BASELINE must be a module's file, not '$BASELINE'"
		BASELINE=$(realpath -- "$BASELINE")
	fi
	IFS=', ' read -ra groups <<<"${BENCH:-${all_groups[*]}}"
	for group in "${groups[@]}"; do
		[[ " ${all_groups[*]} " == *" $group "* ]] ||
			die "BENCH must name some of ${all_groups[*]}, not '$group'"
	done
	[[ ${ROUNDS:=5} =~ ^[1-9][0-9]?$ ]] ||
		die "ROUNDS must be a number from 1 to 99, not '$ROUNDS'"
	check_timeout
}

run_groups()
{
	local group

	for group in "${groups[@]}"; do
		if [[ $group == native ]]; then
			"$bench/native.sh"
		else
			rm -rf "${OUT:?}/$group"
			mkdir "$OUT/$group"
			"$workbench/python" -m bench "$group" "$OUT/$group" --rounds="$ROUNDS" \
				--seconds="${TIMEOUT:-$((600 + 300 * ROUNDS))}" \
				${BASELINE:+"--baseline=$BASELINE"}
		fi
	done
}

check_settings
OUT=$(realpath -m -- "${OUT:-$checkout_cache/bench}")
mkdir -p "$OUT"
export OUT
cd "$checkout" || exit
run_groups </dev/null | tools/in-root tools/bench/report.py "$OUT"
say "bench.json and bench.svg are in $OUT"
