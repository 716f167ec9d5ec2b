# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The cases that nvme.sh and iser.sh share. They run in order, on one connection.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/selftests/rsig/lib/cases.sh
source "${BASH_SOURCE[0]%/*}/cases.sh"
# shellcheck source=tools/testing/selftests/rsig/lib/disk.sh
source "${BASH_SOURCE[0]%/*}/disk.sh"

# Beyond the file system, and no multiple of any transfer's size.
probe_offset=$(((40 << 20) + 3 * 512))
probe_length=32768

after_failure()
{
	set_injector off
	umount --quiet /mnt
}

find_disks()
{
	disk=$(rsig-disk show "$transport" disk)
	backing=$(rsig-disk show "$transport" backing)
}

disk_has_an_integrity_format()
{
	connect "$transport"
	expect_format 1
	connections >/tmp/first-connections
}

both_ends_check_every_block()
{
	find_disks
	expect_protected_io_at "$probe_offset" "$probe_length"
	expect_data "$backing" "$probe_offset" /tmp/data
	expect_at_least "the rise of sent_pkts" "$(rise_of sent_pkts)" $((probe_length / 4096))
	expect_at_least "the rise of rcvd_pkts" "$(rise_of rcvd_pkts)" $((probe_length / 4096))
	expect "sig_blocks_checked in sysfs" \
		"$(<"/sys/class/infiniband/$link/ports/1/hw_counters/sig_blocks_checked")" \
		$((marked_counters[sig_blocks_checked] + 2 * probe_length / 512))
}

files_survive_a_remount()
{
	local size total=0

	find_disks
	mkdir /tmp/files
	for size in 1 511 4097 70000 3000000; do
		random_file "/tmp/files/$size" "$size"
		total=$((total + size))
	done

	mark_counters
	mark_kernel_log
	mkfs.ext4 -q -F "$disk" 32M
	mount "$disk" /mnt
	cp -r /tmp/files /mnt
	umount /mnt
	mount "$disk" /mnt
	diff -r /tmp/files /mnt/files
	umount /mnt
	e2fsck -fn "$disk"
	expect_at_least "the rise of sig_blocks_checked" "$(rise_of sig_blocks_checked)" \
		$((4 * total / 512))
	expect_no_errors
	expect_not_logged '(I/O|protection) error, dev'
}

fio_verifies_512_bytes_to_1_mib()
{
	local size jobs=() sectors

	find_disks
	for size in 512 1024 3584 4096 4608 65536 131584 524288 1048576; do
		jobs+=(--name "$size" --stonewall --bs "$size" --size $((size * (size < 65536 ? 32 : 3))))
	done
	jobs+=(--name mixed --stonewall --bsrange 512-1M --size 8M)

	mark_counters
	fio --thread --filename "$disk" --direct 1 --ioengine libaio --iodepth 8 --rw randwrite \
		--verify crc32c --verify_fatal 1 --verify_state_save 0 --output-format json \
		--output /tmp/fio.json "${jobs[@]}"
	jq --exit-status 'all(.jobs[]; .write.io_bytes > 0 and .read.io_bytes == .write.io_bytes)' \
		/tmp/fio.json
	sectors=$(jq '[.jobs[] | .read.io_bytes + .write.io_bytes] | add / 512' /tmp/fio.json)
	expect_blocks_protected "$sectors"
}

prepare_injection()
{
	find_disks
	random_file /tmp/old "$probe_length"
	write_direct "$disk" "$probe_offset" /tmp/old
	mark_counters
	mark_kernel_log
	set_injector data send
}

target_refuses_a_corrupted_write()
{
	local written

	prepare_injection
	written=$(sectors_moved "$backing" written)
	random_file /tmp/new "$probe_length"
	fails_protection write_direct "$disk" "$probe_offset" /tmp/new
	set_injector off
	expect_guard_errors_at target
	expect_rise injected_errors "$(rise_of sig_guard_errors)"

	# The medium would refuse the write too, so it must not even have been asked.
	expect "the number of sectors sent to the medium" "$(sectors_moved "$backing" written)" "$written"
	expect_data "$backing" "$probe_offset" /tmp/old
}

initiator_refuses_a_corrupted_read()
{
	prepare_injection
	fails_protection read_direct "$disk" "$probe_offset" "$probe_length"
	set_injector off
	expect_guard_errors_at initiator
	expect_rise injected_errors "$(rise_of sig_guard_errors)"
	expect_data "$disk" "$probe_offset" /tmp/old
}

first_connection_still_works()
{
	find_disks
	expect_protected_io
	connections | diff /tmp/first-connections -
}

module_can_be_reloaded()
{
	rsig-disk down "$transport"
	rmmod rdma_rsig
	[[ ! -e /sys/module/rdma_rsig && ! -e /sys/kernel/debug/rdma_rsig ]]
	insmod "$(modinfo --filename rdma_rsig)"
	connect "$transport"
	expect_format 1
	expect_data "$disk" "$probe_offset" /tmp/old
	expect_protected_io
	rsig-disk down "$transport"
	rmmod rdma_rsig
}

# test_ulp TRANSPORT [CASE...]: further cases get the connected disk.
test_ulp()
{
	transport=$1
	run_cases \
		disk_has_an_integrity_format \
		both_ends_check_every_block \
		files_survive_a_remount \
		fio_verifies_512_bytes_to_1_mib \
		target_refuses_a_corrupted_write \
		initiator_refuses_a_corrupted_read \
		"${@:2}" \
		first_connection_still_works \
		module_can_be_reloaded
}
