# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Locations and messages shared by the workbench's scripts.

set -euo pipefail
shopt -s inherit_errexit nullglob

# shellcheck source=tools/kbuild/messages.sh
source "${BASH_SOURCE[0]%/*}/../kbuild/messages.sh"

# Settings arrive in the environment; the calling make's must not reach Kbuild.
unset MAKEFLAGS MAKELEVEL MFLAGS MAKEOVERRIDES

# Prints a short, stable name for its arguments.
digest()
{
	printf '%s\n' "$@" | sha256sum | cut -c1-12
}

# step MESSAGE LOG COMMAND...: runs a slow command, which is quiet unless it fails.
step()
{
	local message=$1 log=$cache/logs/$2.log start=$SECONDS status
	shift 2

	say "$message"
	mkdir -p "$cache/logs"
	# Not "if COMMAND": that would switch errexit off inside shell functions.
	set +e
	(set -e; "$@") </dev/null >"$log" 2>&1
	status=$?
	set -e
	if ((status)); then
		tail -n 20 "$log" >&2
		die "that failed; see $log. Run make again to resume."
	fi
	say "  done in $((SECONDS - start)) s"
}

# with_lock FILE COMMAND...
with_lock()
{
	local file=$1
	shift

	mkdir -p "${file%/*}"
	{
		if ! flock -n 9; then
			say "waiting for another make that holds $file"
			flock 9
		fi
		"$@"
	} 9>"$file"
}

check_timeout()
{
	[[ ${TIMEOUT:-1} =~ ^[1-9][0-9]{0,6}$ ]] ||
		die "TIMEOUT must be a number of seconds from 1 to 9999999, not '$TIMEOUT'"
}

# Prints a new folder for one run. Those of failed runs are kept for three days.
new_run_folder()
{
	mkdir -p "$cache/runs"
	find "$cache/runs" -mindepth 1 -maxdepth 1 -mtime +2 -exec rm -rf {} +
	mktemp -d "$cache/runs/$1-XXXXXX"
}

# find_checkout_files ACTION...: like find, over the checkout less what make has written there.
find_checkout_files()
(
	cd "$checkout"
	find . \( -name .git -o -path ./target -o -path ./dist -o -path ./Documentation/output \
		-o -path ./rust-project.json -o -path ./user/build \) -prune -o ! -type d "$@"
)

workbench=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=${workbench%/tools/workbench}
cache=$(realpath -m -- "${RSIG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rsig}")
# shellcheck disable=SC2034 # for the scripts that source this
checkout_cache=$cache/checkouts/$(digest "$checkout")
