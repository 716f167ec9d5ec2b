#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In two guests: protected I/O while netem loses, duplicates, reorders, corrupts and delays
# packets in both directions, over NVMe-oF and then iSER. Node 1 is the target.
# LOSS_MIB and LOSS_ERRORS say how much data and how many errors of each kind.

# shellcheck source=tools/testing/host/wire/pair.sh
source "$(dirname "$0")/pair.sh"

volume=$((${LOSS_MIB:-1} << 20))
injections=${LOSS_ERRORS:-2}

netem_drops()
{
	tc -json -statistics qdisc show dev eth0 | jq '.[0].drops'
}

move_data()
{
	verify_with_fio --size "$volume" --iodepth 8 --bssplit 512/20:4k/30:32k/30:128k/20 \
		--output-format json --output /tmp/fio.json
	jq '.jobs[0] | (.read.io_bytes + .write.io_bytes) / 512' /tmp/fio.json >"$SHARED/blocks"
}

# Without retries, each injected error fails one I/O.
provoke_errors()
{
	local count block

	random_file /tmp/data 32768
	for ((count = 0; count < injections; count++)); do
		block=$(((63 + count * 21) % 64))
		set_injector data send block=$block times=1
		fails_protection write_direct "$disk" "$io_offset" /tmp/data
		write_direct "$disk" "$io_offset" /tmp/data
		set_injector guard receive block=$block times=1
		fails_protection read_direct "$disk" "$io_offset" 32768
		expect_data "$disk" "$io_offset" /tmp/data
	done
}

bring_up()
{
	on_target start_target
	meet
	if ((NODE == 2)); then
		start_initiator --provider rsig
		expect_format 1
	fi
	meet
}

bring_down()
{
	on_initiator rsig-disk down "$transport"
	meet
	on_target rsig-disk down "$transport"
}

expect_data_survives()
{
	local counter

	on_initiator move_data
	meet
	expect_at_least "the number of blocks" "$(<"$SHARED/blocks")" $((2 * volume / 512))
	expect_rise sig_blocks_checked "$(<"$SHARED/blocks")" sig_guard_errors 0 sig_reftag_errors 0
	expect_at_least "the number of packets that netem dropped" "$(netem_drops)" 1
	for counter in retransmitted_pkts out_of_sequence_pkts duplicate_pkts icrc_errors; do
		expect_at_least "the rise of $counter" "$(rise_of "$counter")" 1
	done
	meet
}

expect_each_error_is_caught()
{
	on_initiator provoke_errors
	meet
	expect_rise sig_guard_errors "$injections" sig_reftag_errors 0
	expect "the number of PI errors logged" "$(count_logged 'PI error found')" "$injections"
}

# A command that times out makes NVMe reconnect, and SCSI count it.
expect_no_stall()
{
	expect_rise qp_errors 0
	expect "the list of connections" "$(connections)" "$first_connections"
	if [[ $transport,$NODE == iser,2 ]]; then
		expect "the number of timeouts" "$(disk_attribute "$disk" device/iotmo_cnt)" 0x0
	fi
	meet
}

add_link rsig 1500
if ((NODE == 2)); then
	modprobe nvme_rdma
	echo 0 >/sys/module/nvme_core/parameters/max_retries
fi
for transport in nvme iser; do
	bring_up
	first_connections=$(connections)
	mark_counters
	mark_kernel_log
	tc qdisc add dev eth0 root netem loss 5% duplicate 2% corrupt 1% delay 1ms 1ms reorder 5%
	meet
	expect_data_survives
	expect_each_error_is_caught
	expect_no_stall
	tc qdisc delete dev eth0 root
	bring_down
done
