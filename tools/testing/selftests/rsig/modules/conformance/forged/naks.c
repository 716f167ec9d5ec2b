// SPDX-License-Identifier: GPL-2.0
/* Requests that draw a NAK and end the connection. */
#include "../groups.h"
#include "victim.h"

#define MTU		256
#define RECEIVE_SIZE	(MTU + 64)

#define DENIED		"sent_naks qp_errors remote_access_errors"
#define INVALID		"sent_naks qp_errors invalid_requests"

static void expect_refusal(struct victim *victim, const struct packet *packet, u8 nak)
{
	struct packet afterwards;

	send_packet(victim->tap, packet);
	expect_acknowledge(victim, nak, packet->psn);
	expect_outcome(victim, nak == REMOTE_ACCESS_NAK ? DENIED : INVALID, IB_QPS_ERR);

	/* There is no second guess. An empty WRITE needs no key. */
	afterwards = forge(victim, RC(RDMA_WRITE_ONLY), 0, 0);
	send_packet(victim->tap, &afterwards);
	expect_outcome(victim, "unexpected_pkts", IB_QPS_ERR);
	check_equal(skb_queue_len(&victim->tap->responses), 0);
}

static void expect_denied_access(struct victim *victim, enum ib_wr_opcode opcode)
{
	u32 length = victim->window.length;
	struct packet packet;

	if (opcode == IB_WR_RDMA_READ)
		packet = forge(victim, RC(RDMA_READ_REQUEST), 0, length);
	else if (length > victim->mtu)
		packet = forge(victim, RC(RDMA_WRITE_FIRST), victim->mtu, length);
	else
		packet = forge(victim, RC(RDMA_WRITE_ONLY), length, length);
	expect_refusal(victim, &packet, REMOTE_ACCESS_NAK);
	expect_event(&victim->end->events, IB_EVENT_QP_ACCESS_ERR);
}

struct trespass {
	enum fault		fault;
	enum ib_wr_opcode	opcode;
};

static void spoil(struct victim *victim, const struct trespass *trespass)
{
	if (trespass->fault == INVALIDATED_REMOTELY) {
		receive_into_window(victim, block_size(victim));
		good_send(victim, block_size(victim), true);
		return;
	}
	spoil_window(&victim->window, trespass->fault, trespass->opcode);
	if (trespass->fault == FOREIGN_PD)
		reconnect(victim, PEER);
}

static void access_is_denied(struct victim *victim, const void *arg)
{
	const struct trespass *trespass = arg;

	if (trespass->opcode == IB_WR_RDMA_READ)
		good_read(victim, victim->window.length);
	else
		good_write(victim, victim->window.length);
	spoil(victim, trespass);
	expect_denied_access(victim, trespass->opcode);
}

static void invalidation_is_denied(struct victim *victim, const void *arg)
{
	const struct trespass *trespass = arg;
	struct pair *owner = victim->window.pair;
	struct packet send;

	spoil(victim, trespass);
	post_receive(victim->end, 0, NULL, 0);
	send = forge(victim, RC(SEND_ONLY_WITH_INVALIDATE), 0, 0);
	expect_refusal(victim, &send, REMOTE_ACCESS_NAK);
	expect_completion(&victim->end->receives, IB_WC_LOC_ACCESS_ERR);

	/* The right key has survived, and the same request can invalidate it. */
	victim->window.pair = owner;
	victim->window.key = victim->window.region->mr->rkey;
	reconnect(victim, PEER);
	receive_into_window(victim, block_size(victim));
	good_send(victim, block_size(victim), true);
}

static void trespass_case(const void *arg)
{
	const struct trespass *trespass = arg;
	bool invalidates = trespass->opcode == IB_WR_SEND_WITH_INV;

	try_each_victim(IB_MTU_4096, invalidates ? invalidation_is_denied : access_is_denied, arg);
}

/* That key covers all of the kernel's memory. */
static void local_dma_key_is_denied(const void *arg)
{
	struct victim *victim = new_victim(PLAIN_MR, IB_MTU_4096);

	victim->window.address = victim->window.buffer->dma;
	victim->window.key = victim->window.buffer->lkey;
	expect_denied_access(victim, (uintptr_t)arg);
}

static void send_first_packet(struct victim *victim, u8 opcode, u32 length)
{
	struct packet first = forge(victim, opcode, MTU, length);

	send_packet(victim->tap, &first);
	expect_acknowledge(victim, ACK, victim->psn++);
	expect_stored(victim, MTU);
}

static void revoke_in_mid_write(struct victim *victim, const void *unused)
{
	struct packet last;

	send_first_packet(victim, RC(RDMA_WRITE_FIRST), 2 * MTU);
	spoil_window(&victim->window, INVALIDATED_LOCALLY, IB_WR_RDMA_WRITE);
	mark_stats(victim->stats);
	last = forge(victim, RC(RDMA_WRITE_LAST), MTU, 0);
	expect_refusal(victim, &last, REMOTE_ACCESS_NAK);
}

static void revocation_case(const void *unused)
{
	try_each_victim(IB_MTU_256, revoke_in_mid_write, NULL);
}

enum within { NO_MESSAGE, A_WRITE, A_SEND };

/* @length is that in the message's RETH, whichever packet has it. */
static const struct breach {
	const char	*name;
	enum within	within;
	u8		opcode;
	u32		size;
	u32		length;
} breaches[] = {
	{ "a WRITE ONLY that is short", NO_MESSAGE, RC(RDMA_WRITE_ONLY), 63, 64 },
	{ "a WRITE ONLY that is overlong", NO_MESSAGE, RC(RDMA_WRITE_ONLY), 65, 64 },
	{ "an empty WRITE with a payload", NO_MESSAGE, RC(RDMA_WRITE_ONLY), 64, 0 },
	{ "a WRITE ONLY beyond the MTU", NO_MESSAGE, RC(RDMA_WRITE_ONLY), MTU + 1, MTU + 1 },
	{ "a WRITE FIRST that is short", NO_MESSAGE, RC(RDMA_WRITE_FIRST), MTU - 4, 2 * MTU },
	{ "a WRITE FIRST beyond the MTU", NO_MESSAGE, RC(RDMA_WRITE_FIRST), MTU + 4, 2 * MTU },
	{ "a WRITE FIRST beyond its length", NO_MESSAGE, RC(RDMA_WRITE_FIRST), MTU, 64 },
	{ "a WRITE MIDDLE that is short", A_WRITE, RC(RDMA_WRITE_MIDDLE), MTU - 4, 3 * MTU },
	{ "a WRITE MIDDLE beyond its length", A_WRITE, RC(RDMA_WRITE_MIDDLE), MTU, MTU + 64 },
	{ "a WRITE LAST that is short", A_WRITE, RC(RDMA_WRITE_LAST), 63, MTU + 64 },
	{ "a WRITE LAST that is overlong", A_WRITE, RC(RDMA_WRITE_LAST), 65, MTU + 64 },
	{ "a WRITE of over 2 GiB", NO_MESSAGE, RC(RDMA_WRITE_FIRST), MTU, U32_MAX },
	{ "a READ of over 2 GiB", NO_MESSAGE, RC(RDMA_READ_REQUEST), 0, U32_MAX },
	{ "a READ with a payload", NO_MESSAGE, RC(RDMA_READ_REQUEST), 64, 64 },
	{ "a SEND FIRST that is short", NO_MESSAGE, RC(SEND_FIRST), MTU - 4 },
	{ "a SEND ONLY beyond the MTU", NO_MESSAGE, RC(SEND_ONLY), MTU + 1 },
	{ "a SEND LAST that is empty", A_SEND, RC(SEND_LAST), 0 },
	{ "a SEND beyond its receive", A_SEND, RC(SEND_LAST), RECEIVE_SIZE - MTU + 1 },

	{ "a WRITE MIDDLE without a FIRST", NO_MESSAGE, RC(RDMA_WRITE_MIDDLE), MTU },
	{ "a WRITE LAST without a FIRST", NO_MESSAGE, RC(RDMA_WRITE_LAST), 64 },
	{ "a SEND MIDDLE without a FIRST", NO_MESSAGE, RC(SEND_MIDDLE), MTU },
	{ "an invalidation without a FIRST", NO_MESSAGE, RC(SEND_LAST_WITH_INVALIDATE), 64 },
	{ "a WRITE FIRST within a WRITE", A_WRITE, RC(RDMA_WRITE_FIRST), MTU, 2 * MTU },
	{ "a SEND LAST within a WRITE", A_WRITE, RC(SEND_LAST), 64, MTU + 64 },
	{ "a READ within a WRITE", A_WRITE, RC(RDMA_READ_REQUEST), 0, 2 * MTU },
	{ "a SEND ONLY within a SEND", A_SEND, RC(SEND_ONLY), 64 },
	{ "a WRITE LAST within a SEND", A_SEND, RC(RDMA_WRITE_LAST), 64 },
	{ "a READ within a SEND", A_SEND, RC(RDMA_READ_REQUEST), 0, 64 },
	{ "an atomic within a SEND", A_SEND, RC(FETCH_ADD), 12 },
	{ "an atomic with a payload", NO_MESSAGE, RC(FETCH_ADD), 16 },
	{ "a reserved opcode", NO_MESSAGE, 0x1f, 64 },
};

static void request_is_invalid(struct victim *victim, const void *arg)
{
	const struct breach *breach = arg;
	struct end *end = victim->end;
	struct packet packet;

	if (breach->within == A_SEND) {
		receive_into_window(victim, block_size(victim));
		good_send(victim, block_size(victim), false);
	} else {
		good_write(victim, block_size(victim));
	}

	receive_into_window(victim, RECEIVE_SIZE);
	if (breach->within != NO_MESSAGE)
		send_first_packet(victim,
				  breach->within == A_SEND ? RC(SEND_FIRST) : RC(RDMA_WRITE_FIRST),
				  breach->length);
	packet = forge(victim, breach->opcode, breach->size, breach->length);
	expect_refusal(victim, &packet, INVALID_REQUEST_NAK);

	if (breach->within != A_SEND) {
		expect_event(&end->events, IB_EVENT_QP_REQ_ERR);
		expect_completion(&end->receives, IB_WC_WR_FLUSH_ERR);
	} else if (MTU + breach->size > RECEIVE_SIZE) {
		expect_completion(&end->receives, IB_WC_LOC_LEN_ERR);
	} else {
		expect_completion(&end->receives, IB_WC_REM_INV_REQ_ERR);
	}
}

static void breach_case(const void *arg)
{
	try_each_victim(IB_MTU_256, request_is_invalid, arg);
}

void rsig_nak_cases(void)
{
	for (enum fault fault = 0; fault < FAULTS; fault++) {
		run_case(trespass_case, &(struct trespass){ fault, IB_WR_RDMA_READ },
			 "READ: %s", fault_names[fault]);
		run_case(trespass_case, &(struct trespass){ fault, IB_WR_RDMA_WRITE },
			 "WRITE: %s", fault_names[fault]);
		if (fault == WRONG_KEY || fault == STALE_KEY || fault == FOREIGN_PD)
			run_case(trespass_case, &(struct trespass){ fault, IB_WR_SEND_WITH_INV },
				 "SEND with invalidate: %s", fault_names[fault]);
	}
	run_case(local_dma_key_is_denied, (void *)IB_WR_RDMA_READ, "READ: the local DMA key");
	run_case(local_dma_key_is_denied, (void *)IB_WR_RDMA_WRITE, "WRITE: the local DMA key");
	run_case(revocation_case, NULL, "WRITE: a key that is invalidated halfway");
	for (int i = 0; i < ARRAY_SIZE(breaches); i++)
		run_case(breach_case, &breaches[i], "%s", breaches[i].name);
}
