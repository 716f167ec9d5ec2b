#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In two guests: on slow paths that lose nothing, at most 5% more than the payload and its headers
# crosses the wire. Node 1 is the target, so it READs what node 2 writes, and WRITEs what it reads.

# shellcheck source=tools/testing/host/wire/pair.sh
source "$(dirname "$0")/pair.sh"

path_mtu=4096
# Ethernet, IP, UDP, the base transport header and the ICRC.
headers=$((14 + 20 + 8 + 12 + 4))

# qdisc_count bytes|drops
qdisc_count()
{
	tc -json -statistics qdisc show dev eth0 | jq ".[0].$1"
}

# move read|write JOBS KIB: each job has its own CPU, and so its own QP.
move()
{
	fio --thread --name slow --filename "$disk" --direct 1 --ioengine libaio --rw "$1" \
		--bs 128k --iodepth 8 --numjobs "$2" --size "$3k" --offset_increment "$3k" \
		--cpus_allowed "0-$(($2 - 1))" --cpus_allowed_policy split --output /dev/null
}

# expect_little_overhead read|write JOBS KIB NETEM_OPTION...
expect_little_overhead()
{
	local blocks=$(($2 * $3 * 2)) needed sent

	tc qdisc add dev eth0 root netem limit 100000 "${@:4}"
	mark_counters
	meet
	on_initiator move "${@:1:3}"
	meet
	qdisc_count bytes >"$SHARED/bytes$NODE"
	expect "the number of packets that netem dropped" "$(qdisc_count drops)" 0
	expect_at_least "the rise of sig_blocks_checked" "$(rise_of sig_blocks_checked)" "$blocks"
	expect_no_errors
	meet
	needed=$((blocks * (512 + 8) * (path_mtu + headers) / path_mtu))
	sent=$(($(<"$SHARED/bytes1") + $(<"$SHARED/bytes2")))
	on_target echo "$*: $sent bytes crossed the wire for $needed"
	expect_at_least "the number of bytes sent" "$sent" "$needed"
	((sent * 100 <= needed * 105)) || fail "that is more than 5% over"
	# Deleting the qdisc drops what it holds.
	eventually is_drained
	tc qdisc delete dev eth0 root
}

is_drained()
{
	(($(qdisc_count qlen) == 0))
}

add_link rsig 9000
on_target start_target
meet
if ((NODE == 2)); then
	start_initiator --provider rsig
	expect_format 1
fi
meet
for direction in write read; do
	expect_little_overhead "$direction" 1 2048 delay 100ms
	expect_little_overhead "$direction" 4 1024 rate 10mbit
done
disconnect
rdma link delete "$link"
