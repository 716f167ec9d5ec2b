// SPDX-License-Identifier: GPL-2.0
#include <linux/etherdevice.h>
#include <net/ipv6.h>
#include <rdma/ib_mad.h>

#include "victim.h"

static const char *const kind_names[WINDOW_KINDS] = {
	[PLAIN_MR] = "a plain MR",
	[TUPLES_IN_MEMORY] = "a signature MR with tuples in memory",
	[TUPLES_ON_WIRE] = "a signature MR with tuples on the wire",
};

void reconnect(struct victim *victim, enum host peer)
{
	struct pair_options options = {
		.pd = victim->window.pair->pd,
		.mtu = ib_mtu_int_to_enum(victim->mtu),
		.no_timeout = true,
	};
	struct subject toward = subject;
	struct in6_addr gid;

	ipv6_addr_set_v4mapped(address_of(peer), &gid);
	rdma_ah_set_dgid_raw(&toward.address, &gid);
	memcpy(toward.address.roce.dmac, victim->tap->hook.dev->dev_addr, ETH_ALEN);

	victim->peer = peer;
	victim->peer_qpn = 2 + random_below(PSN_BITS - 2);
	/* The sequence numbers wrap in most cases. */
	victim->psn = PSN_BITS - random_below(8);
	victim->send_psn = victim->psn;
	victim->msn = 0;
	victim->end = new_lone_end(&options, &toward, victim->peer_qpn, victim->psn);
	mark_stats(victim->stats);
}

static void open_victim(struct victim *victim, enum window_kind kind)
{
	doing("%s", kind_names[kind]);
	victim->window = new_window(kind, 0);
	memcpy(victim->memory, victim->window.contents, WINDOW_BUFFER);
	reconnect(victim, PEER);
}

struct victim *new_victim(enum window_kind kind, enum ib_mtu mtu)
{
	struct victim *victim = case_zalloc(sizeof(*victim));

	victim->tap = new_tap();
	victim->stats = new_stats();
	victim->memory = case_zalloc(WINDOW_BUFFER);
	victim->noise = case_zalloc(WINDOW_BUFFER);
	fill_random(victim->noise, WINDOW_BUFFER);
	victim->mtu = ib_mtu_enum_to_int(mtu);
	open_victim(victim, kind);
	return victim;
}

void try_each_victim(enum ib_mtu mtu, void (*body)(struct victim *victim, const void *arg),
		     const void *arg)
{
	struct victim *victim = new_victim(PLAIN_MR, mtu);

	body(victim, arg);
	for (enum window_kind kind = PLAIN_MR + 1; kind < WINDOW_KINDS; kind++) {
		open_victim(victim, kind);
		body(victim, arg);
	}
}

struct packet forge(struct victim *victim, u8 opcode, u32 size, u32 length)
{
	fill_random(victim->noise, min(size, FIRST_BLOCK_SIZE));
	return (struct packet){
		.from = victim->peer,
		.to = DEVICE,
		.opcode = opcode,
		.pkey = IB_DEFAULT_PKEY_FULL,
		.qpn = victim->end->qp->qp_num,
		.psn = victim->psn,
		.address = victim->window.address,
		.key = victim->window.key,
		.length = length,
		.syndrome = ACK,
		.payload = victim->noise,
		.size = size,
	};
}

void receive_into_window(struct victim *victim, u32 length)
{
	struct ib_sge sge = { victim->window.address, length, victim->window.key };

	post_receive(victim->end, 0, &sge, 1);
}

struct packet expect_response(struct victim *victim, u8 opcode, u32 psn)
{
	struct packet response = take_packet(victim->tap, &victim->tap->responses);

	check(response.opcode == opcode, "the response has opcode %#x and syndrome %#x, not %#x",
	      response.opcode, response.syndrome, opcode);
	check_equal(response.psn, psn & PSN_BITS);
	check_equal(response.to, victim->peer);
	check_equal(response.qpn, victim->peer_qpn);
	return response;
}

void expect_acknowledge(struct victim *victim, u8 syndrome, u32 psn)
{
	struct packet response = expect_response(victim, RC(ACKNOWLEDGE), psn);

	check_equal(response.syndrome, syndrome);
	check_equal(response.msn, victim->msn);
	check_equal(response.size, 0);
}

void expect_read_responses(struct victim *victim, u32 psn, u32 length)
{
	static const u8 opcodes[2][2] = {
		{ RC(RDMA_READ_RESPONSE_MIDDLE), RC(RDMA_READ_RESPONSE_LAST) },
		{ RC(RDMA_READ_RESPONSE_FIRST), RC(RDMA_READ_RESPONSE_ONLY) },
	};
	u32 at = 0;

	do {
		u32 size = min(length - at, victim->mtu);
		struct packet response;

		response = expect_response(victim, opcodes[!at][at + size == length], psn++);
		check_equal(response.size, size);
		if (at < FIRST_BLOCK_SIZE)
			check_bytes("the response", response.payload,
				    victim->memory + WINDOW_START + at,
				    min(size, FIRST_BLOCK_SIZE - at));
		at += size;
	} while (at < length);
}

static void expect_memory(struct victim *victim)
{
	expect_only(victim->window.buffer, 0, victim->memory, WINDOW_BUFFER);
}

void expect_stored(struct victim *victim, u32 size)
{
	struct window *window = &victim->window;
	u32 blocks = size / block_size(victim);

	/* Other groups judge the tuples, and the blocks after the first. */
	memcpy(victim->memory + WINDOW_START, buffer_to_cpu(window->buffer) + WINDOW_START,
	       blocks * window->span / WINDOW_BLOCKS);
	buffer_to_device(window->buffer);
	memcpy(victim->memory + WINDOW_START, victim->noise, min(size, FIRST_BLOCK_SIZE));
	expect_memory(victim);
}

void expect_outcome(struct victim *victim, const char *counters, enum ib_qp_state state)
{
	await_each(victim->stats, counters);
	/* A query waits until the QP has done all that a counted packet leads to. */
	expect_state(victim->end, state);
	expect_only_rises(victim->stats, counters);
	expect_memory(victim);
	mark_stats(victim->stats);
}

void expect_silence(struct victim *victim)
{
	struct packet empty = forge(victim, RC(RDMA_READ_REQUEST), 0, 0);
	struct packet response;

	send_packet(victim->tap, &empty);
	response = expect_response(victim, RC(RDMA_READ_RESPONSE_ONLY), victim->psn++);
	check_equal(response.size, 0);
	check_equal(response.msn, ++victim->msn);
}

/* @opcodes go by whether a packet is the first, and whether it is the last. */
static void good_message(struct victim *victim, const u8 opcodes[2][2], u32 length)
{
	struct packet packet = forge(victim, 0, length, length);

	for (u32 at = 0; at < length; at += victim->mtu) {
		bool last = length - at <= victim->mtu;

		packet.opcode = opcodes[!at][last];
		packet.psn = victim->psn++;
		packet.payload = victim->noise + at;
		packet.size = min(length - at, victim->mtu);
		send_packet(victim->tap, &packet);
		victim->msn += last;
		expect_acknowledge(victim, ACK, packet.psn);
	}
	expect_stored(victim, length);
	expect_outcome(victim, "", IB_QPS_RTS);
}

void good_write(struct victim *victim, u32 length)
{
	static const u8 opcodes[2][2] = {
		{ RC(RDMA_WRITE_MIDDLE), RC(RDMA_WRITE_LAST) },
		{ RC(RDMA_WRITE_FIRST), RC(RDMA_WRITE_ONLY) },
	};

	good_message(victim, opcodes, length);
}

void good_read(struct victim *victim, u32 length)
{
	struct packet read = forge(victim, RC(RDMA_READ_REQUEST), 0, length);

	send_packet(victim->tap, &read);
	expect_read_responses(victim, read.psn, length);
	victim->psn += DIV_ROUND_UP(length, victim->mtu);
	victim->msn++;
	expect_outcome(victim, "", IB_QPS_RTS);
}

/* The caller has posted the receive. */
void good_send(struct victim *victim, u32 length, bool invalidate)
{
	const u8 opcodes[2][2] = {
		{ RC(SEND_MIDDLE), invalidate ? RC(SEND_LAST_WITH_INVALIDATE) : RC(SEND_LAST) },
		{ RC(SEND_FIRST), invalidate ? RC(SEND_ONLY_WITH_INVALIDATE) : RC(SEND_ONLY) },
	};
	struct ib_wc wc;

	good_message(victim, opcodes, length);
	wc = expect_completion(&victim->end->receives, IB_WC_SUCCESS);
	check_equal(wc.byte_len, length);
	check_equal(wc.wc_flags & IB_WC_WITH_INVALIDATE, invalidate ? IB_WC_WITH_INVALIDATE : 0);
}
