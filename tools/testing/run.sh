#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs a suite's tests, or the one named by TEST, and counts KTAP cases.
#
#   run.sh test|test-quick|soak

# shellcheck source=tools/workbench/kbuild.sh
source "$(dirname "$0")/../workbench/kbuild.sh"

testing=$checkout/tools/testing
selftests=tools/testing/selftests/rsig
suite_name=$1
host_test_seconds=1800
quick_tests=(nvme iser cargo-pi cargo-roce c-sample)

names=()
declare -A runner_of subject_of

# add_test NAME RUNNER [SUBJECT]
add_test()
{
	[[ ! -v runner_of[$1] ]] || die "two tests are named $1"
	names+=("$1")
	runner_of[$1]=$2
	subject_of[$1]=${3:-}
}

selftests_variable()
{
	sandbox make -s -C "/rsig/src/$selftests" --eval "print-variable: ; @echo \$($1)" print-variable
}

find_tests()
{
	local path programs

	# The longest first, so that the jobs end together.
	add_test lint run_linters
	for path in "$testing"/host/*.sh; do
		add_test "$(basename "$path" .sh)" run_on_host "$path"
	done
	for path in "$checkout"/rust/*/Cargo.toml; do
		path=${path%/*}
		add_test "cargo-${path##*/}" run_cargo_test "$path"
	done
	add_test fuzz-checks run_cargo_test "$testing/fuzz/checks"
	programs=$(selftests_variable TEST_GEN_PROGS)
	[[ -z $programs ]] || die "only TEST_PROGS are run; call $programs from one of them"
	programs=$(selftests_variable TEST_PROGS)
	[[ -n $programs ]] || die "$selftests/Makefile lists no TEST_PROGS"
	for path in $programs; do
		add_test "${path%.sh}" run_in_guest "$checkout/$selftests/$path"
	done
}

find_soak_tests()
{
	local path

	host_test_seconds=21600
	for path in "$testing"/soak/*.sh; do
		add_test "$(basename "$path" .sh)" run_on_host "$path"
	done
}

run_linters()
{
	"$checkout/tools/lint.sh"
}

run_cargo_test()
{
	(cd "$1" && "$checkout/tools/in-root" timeout "$host_test_seconds" \
		cargo test --no-fail-fast 2>&1) | awk -f "$testing/cargo-to-ktap.awk"
}

run_in_guest()
{
	local timeout=${TIMEOUT:-$(sed -n 's/^timeout=//p' "$checkout/$selftests/settings")}

	SCRIPT=$1 TIMEOUT=$timeout "$checkout/tools/vm.sh" 1
}

run_on_host()
{
	cd "$OUT" && RSIG_SRC=$checkout KSRC=$stock_kernel/source \
		timeout --foreground "$host_test_seconds" bash "$1"
}

# Leaves the test's output in NAME.ktap, and its counts in NAME.count.
run_test()
{
	local name=$1 log=$results/$1.ktap status=0 start=$SECONDS

	echo "# === $name"
	rm -rf "${results:?}/$name"{,.count}
	mkdir "$results/$name"
	OUT=$results/$name "${runner_of[$name]}" "${subject_of[$name]}" </dev/null 2>&1 |
		tee "$log" || status=$?
	awk -v status="$status" -f "$testing/count-ktap.awk" "$log" >"$results/$name.count"
	echo "# $name took $((SECONDS - start)) s"
}

# Runs the tests that no other job has claimed, and prints each one's output in one piece.
run_share()
{
	local name output

	for name in "${names[@]}"; do
		mkdir "$claims/$name" 2>/dev/null || continue
		output=$(run_test "$name")
		{ flock 9; echo "$output"; } 9<"$claims"
	done
}

run_tests()
{
	local name

	if ((JOBS == 1 || ${#names[@]} == 1)); then
		for name in "${names[@]}"; do
			run_test "$name"
		done
		return
	fi
	claims=$(new_run_folder claims)
	# A pipeline's jobs, unlike those of "&" in a script, end with the script on Ctrl-C.
	start_jobs "$JOBS" 3>&1
	rm -rf "$claims"
}

# start_jobs COUNT
start_jobs()
{
	(($1 == 0)) || run_share >&3 | start_jobs $(($1 - 1))
}

summarize()
{
	local name pass fail skip complaint passed=0 failed=0 skipped=0 problems=() totals

	for name in "${names[@]}"; do
		read -r pass fail skip complaint <"$results/$name.count"
		passed=$((passed + pass)) failed=$((failed + fail)) skipped=$((skipped + skip))
		if ((fail || skip)); then
			problems+=("$name: $fail failed, $skip skipped${complaint:+ ($complaint)}")
		fi
	done

	if ((${#problems[@]})); then
		printf '# %s\n' "${problems[@]}" "logs are in $results"
	elif [[ -z ${OUT:-} ]]; then
		rm -rf "$results"
	fi
	totals="$passed passed, $failed failed"
	((skipped == 0)) || totals+=", $skipped skipped"
	echo "$totals"
	((${#problems[@]} == 0))
}

choose_tests()
{
	if [[ $suite_name == soak ]]; then
		find_soak_tests
	else
		find_tests
	fi
	if [[ -n ${TEST:-} ]]; then
		[[ -n ${runner_of[${TEST%.sh}]:-} ]] ||
			die "no test is named '$TEST'; choose from: ${names[*]}"
		names=("${TEST%.sh}")
	elif [[ $suite_name == test-quick ]]; then
		names=("${quick_tests[@]}")
	fi
}

cpus=$(nproc)
[[ ${JOBS:=$((cpus < 4 ? cpus : 4))} =~ ^[1-9][0-9]?$ ]] ||
	die "JOBS must be a number from 1 to 99, not '$JOBS'"
ensure_stock_kernel
choose_tests
unset TEST SCRIPT
# Its build would take most of the test's time limit.
[[ " ${names[*]} " != *" debug-kernel "* ]] || (ensure_debug_kernel)

results=$(realpath -m -- "${OUT:-$(new_run_folder test)}")
mkdir -p "$results"
run_tests
summarize
