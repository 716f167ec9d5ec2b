#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In two guests: node 1 is a target on rsig, and READs from node 2, which has stock rxe. A probe
# must find each lost request or response, with no later packet to show the gap.

# shellcheck source=tools/testing/host/wire/pair.sh
source "$(dirname "$0")/pair.sh"

providers=([1]=rsig [2]=rxe)
options=(--provider "${providers[NODE]}" --no-pi)
writes=8 length=16384
read_request=0x0c
last_read_response=0x0f

# lose_half_of OPCODE, on arrival. The opcode follows the IP and UDP headers.
lose_half_of()
{
	tc qdisc add dev eth0 ingress
	tc filter add dev eth0 ingress protocol ip u32 match ip dport 4791 0xffff \
		match u8 "$1" 0xff at 28 action pass random determ drop 2
}

losses()
{
	tc -json -statistics qdisc show dev eth0 ingress | jq '.[0].drops'
}

write_one_by_one()
{
	random_file "$SHARED/data" $((writes * length))
	dd if="$SHARED/data" of="$disk" bs="$length" oflag=direct conv=notrunc,nocreat status=none
}

# expect_recovery NODE OPCODE: that node loses packets.
expect_recovery()
{
	((NODE != $1)) || lose_half_of "$2"
	mark_counters
	meet
	on_initiator write_one_by_one
	meet
	if ((NODE == $1)); then
		expect_at_least "the number of lost packets" "$(losses)" $((writes / 2))
		tc qdisc delete dev eth0 ingress
	fi
	if ((NODE == 1)); then
		expect_data "$backing" 0 "$SHARED/data"
		# Otherwise each loss takes one at least. A busy machine may cause some.
		(($(rise_of ack_timeouts) < writes / 2)) || fail "the losses were left to timeouts"
		expect_no_errors
	fi
	meet
}

add_link "${providers[NODE]}" 9000
on_target start_target "${options[@]}"
meet
on_initiator start_initiator "${options[@]}"
meet
expect_recovery 2 "$read_request"
expect_recovery 1 "$last_read_response"
disconnect
