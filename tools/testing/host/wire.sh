#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe-oF and iSER between two guests: rsig with itself and with rxe, and what scapy and
# tshark make of the packets.
# shellcheck disable=SC2317 # run_cases calls the cases

# shellcheck source=tools/testing/host/wire/host.sh
source "$RSIG_SRC/tools/testing/host/wire/host.sh"

rsig_serves_itself_with_pi_and_rxe_without()
{
	run_parts protected,rxe
}

scapy_agrees_with_each_icrc()
{
	check_icrcs "$captures/rsig.pcap"
	check_icrcs "$captures/rxe.pcap"
}

scapy_notices_a_flipped_bit()
{
	fails_with "packet 20: the ICRC" check_icrcs "$captures/rsig.pcap" --flip-bit-in 20
}

tshark_has_no_complaint()
{
	tshark_accepts "$captures/rsig.pcap" nvme-rdma iscsi
	tshark_accepts "$captures/rxe.pcap" nvme-rdma iscsi
}

# packets_where CAPTURE FILTER
packets_where()
{
	in_root tshark -n -r "$captures/$1" -Y "$2" | wc -l
}

# As cards do, when there is no alternate path to migrate to.
each_packet_has_migreq_set()
{
	(($(packets_where rsig.pcap 'infiniband.bth.m == 1') >= 500))
	(($(packets_where rsig.pcap '!(infiniband.bth.m == 1)') == 0))
}

# An ACK that calls itself a READ request is too short for the header that must follow.
tshark_notices_a_wrong_opcode()
{
	# The headers of the file, the record, Ethernet, IP and UDP.
	local opcode_at=$((24 + 16 + 14 + 20 + 8))

	in_root tshark -n -r "$captures/rsig.pcap" -c 100 -Y 'infiniband.bth.opcode == 0x11' \
		-F pcap -w acks.pcap
	printf '\x0c' | dd of=acks.pcap bs=1 seek="$opcode_at" conv=notrunc status=none
	fails_with "packet 1: Malformed" tshark_accepts acks.pcap
}

run_cases \
	rsig_serves_itself_with_pi_and_rxe_without \
	scapy_agrees_with_each_icrc \
	scapy_notices_a_flipped_bit \
	tshark_has_no_complaint \
	each_packet_has_migreq_set \
	tshark_notices_a_wrong_opcode
