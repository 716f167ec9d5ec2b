#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For $MINUTES on $ENGINE: verified direct and buffered I/O over NVMe-oF and iSER together,
# which must never fail, through rounds of injected errors, memory pressure and resets.

set -eEu -o pipefail
shopt -s inherit_errexit

# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "$RSIG_SRC/tools/testing/selftests/rsig/lib/disk.sh"
# shellcheck source=tools/testing/soak/load/disks.sh
source "$(dirname "$0")/disks.sh"
trap print_call_stack ERR

# Only a probe is long enough to have the block that the injector hits. It is one command:
# with PI, nvmet-rdma takes no more than 128 KiB.
probe_offset=$((56 << 20))
probe_length=$((128 << 10))
first_bad_block=192
fields=(data guard reftag)
sides=(send receive)
max_retries=/sys/module/nvme_core/parameters/max_retries
spare_mib=400
most_log_lines=400
# Not just "timed out", which the clocksource's watchdog says on a busy host.
timeouts='timeout|timing out|recovery timed out|keep-alive timer|response to NOPIN'

workers=()
rounds=0 injected=0

# keep_verifying NAME FIO_OPTION...: writes and verifies, with new data each time.
keep_verifying()
{
	while [[ ! -e /tmp/stop ]]; do
		fio --thread --verify crc32c --verify_fatal 1 --verify_state_save 0 \
			--randseed "$SRANDOM" --rw randwrite --output "/tmp/$1.log" --name "$@"
		echo >>"/tmp/$1.passes"
	done
}

start_workers()
{
	local transport
	local -A jobs=([nvme]=4 [iser]=2)

	for transport in nvme iser; do
		keep_verifying "$transport-direct" --filename "${raw_disk[$transport]}" --direct 1 \
			--ioengine libaio --iodepth 128 --numjobs "${jobs[$transport]}" \
			--cpus_allowed 0-3 --cpus_allowed_policy split --size 12M --offset_increment 12M \
			--bssplit 512/20:3584/10:4k/35:9k/15:32k/15:96k/5 &
		workers+=($!)
		keep_verifying "$transport-buffered" --filename "/mnt/$transport/file" --size 16M \
			--bsrange 4k-1M --unlink 1 --end_fsync 1 &
		workers+=($!)
	done
}

# count_sectors DISK: sets REPLY to the number that were read or written.
count_sectors()
{
	local stat

	read -ra stat <"/sys/block/${1##*/}/stat"
	REPLY=$((stat[2] + stat[6]))
}

# has_moved DISK SECTORS_BEFORE
has_moved()
{
	count_sectors "$1" && ((REPLY > $2))
}

expect_progress()
{
	local worker disk

	# Given several, kill succeeds if any is alive.
	for worker in "${workers[@]}"; do
		kill -0 "$worker"
	done
	for disk in "${raw_disk[@]}" "${fs_disk[@]}"; do
		count_sectors "$disk"
		eventually has_moved "$disk" "$REPLY"
	done
}

start_round()
{
	dmesg --clear
	mark_kernel_log
	mark_counters
}

arm_injector()
{
	set_injector "${fields[injected % 3]}" "${sides[injected / 4 % 2]}" \
		block=$((first_bad_block + RANDOM % (probe_length / 512 - first_bad_block))) times=1
	injected=$((injected + 1))
}

# Without retries, an error on any other I/O would fail a worker.
inject_errors()
{
	local transport disk

	echo 0 >"$max_retries"
	random_file /tmp/good "$probe_length"
	random_file /tmp/refused "$probe_length"
	for transport in nvme iser; do
		disk=${raw_disk[$transport]}
		write_direct "$disk" "$probe_offset" /tmp/good
		arm_injector
		fails_with "$protection_error" write_direct "$disk" "$probe_offset" /tmp/refused
		arm_injector
		fails_with "$protection_error" read_direct "$disk" "$probe_offset" "$probe_length"
		expect_data "$disk" "$probe_offset" /tmp/good
	done
	echo 5 >"$max_retries"
}

meminfo_mib()
{
	awk -v name="$1:" '$1 == name { print int($2 / 1024) }' /proc/meminfo
}

pages_reclaimed()
{
	awk '/^pgsteal_(kswapd|direct) / { pages += $2 } END { print pages }' /proc/vmstat
}

read_holes()
{
	dd if=/mnt/nvme/holes of=/dev/null bs=1M status=none "$@"
}

# Pins all but a little memory, and fills that with page cache. From then on, whatever is
# allocated must first be reclaimed.
squeeze_memory()
{
	mkdir /mnt/pinned
	mount -t tmpfs -o size=100% tmpfs /mnt/pinned
	fallocate --length "$(($(meminfo_mib MemAvailable) - spare_mib))M" /mnt/pinned/file
	truncate --size 1T /mnt/nvme/holes
	read_holes count="$spare_mib"
	next_hole=$spare_mib
}

# Takes back what the last round has freed.
refill_memory()
{
	local mib=$(($(meminfo_mib MemFree) / 2 + 1))

	read_holes skip="$next_hole" count="$mib"
	next_hole=$((next_hole + mib))
}

reset_nvme()
{
	echo 1 >"$nvme_controller/reset_controller"
}

# The target drops the session, and iscsid logs in again.
reset_iser()
{
	local tpg=/sys/kernel/config/target/iscsi/iqn.2026-01.invalid.rsig:disk/tpgt_1

	echo 0 >"$tpg/enable"
	echo 1 >"$tpg/enable"
}

has_reconnected()
{
	local now

	now=$(connections) && [[ $now != "$1" ]] && (($(wc -l <<<"$now") == $(wc -l <<<"$1")))
}

run_round()
{
	local before transports=(nvme iser)

	start_round
	refill_memory
	inject_errors
	expect_progress

	# Only until the reset: the targets reuse flushed MRs without a check.
	expect_rise sig_misuses 0
	before=$(connections)
	"reset_${transports[rounds % 2]}"
	eventually has_reconnected "$before"

	expect_rise injected_errors 4 sig_apptag_errors 0 cq_overflows 0
	expect "the number of bad blocks" $(($(rise_of sig_guard_errors) + $(rise_of sig_reftag_errors))) 4
	expect "the number of PI errors logged" "$(count_logged 'PI error found')" 4
	expect_not_logged "$block_layer_pi_error|$timeouts|Out of memory|allocation failure"
	expect_at_least "the log's limit" "$most_log_lines" "$(count_logged .)"
	rounds=$((rounds + 1))
	echo "round $rounds at $SECONDS s: $(rise_of sig_blocks_checked) blocks, $(count_logged .) log lines," \
		"$(rise_of retransmitted_pkts) of $(rise_of sent_pkts) packets sent again"
}

stop_workers()
{
	local worker passes

	: >/tmp/stop
	for worker in "${workers[@]}"; do
		wait "$worker"
	done
	for passes in /tmp/{nvme,iser}-{direct,buffered}.passes; do
		echo "${passes##*/}: $(wc -l <"$passes")"
	done
}

set_up_disks
squeeze_memory
start_workers
expect_progress
SECONDS=0 reclaimed=$(pages_reclaimed)
while ((SECONDS < MINUTES * 60)); do
	run_round
done
stop_workers

reclaimed=$(($(pages_reclaimed) - reclaimed))
expect_at_least "the number of pages reclaimed" "$reclaimed" $((rounds * 256))
mark_counters
expect "the number of all bad blocks" \
	$((marked_counters[sig_guard_errors] + marked_counters[sig_reftag_errors])) "$injected"
echo "summary: $rounds rounds, $injected errors, ${marked_counters[sig_blocks_checked]} blocks checked," \
	"$reclaimed pages reclaimed"
remove_disks
