// SPDX-License-Identifier: GPL-2.0
/* Forged responses to the device's requests, which move the window's first block. */
#include "../groups.h"
#include "victim.h"

#define A_READ		IB_WR_RDMA_READ
#define A_WRITE		IB_WR_RDMA_WRITE
#define RESPONSE(name)	RC(RDMA_READ_RESPONSE_##name)

/* The request fails with IB_WC_BAD_RESP_ERR. */
#define FATAL		"qp_errors"

/* The proper response to @request, but for the fields that are set. */
static const struct forgery {
	const char		*name;
	enum ib_wr_opcode	request;
	const char		*counters;
	u8			opcode;
	u8			syndrome;
	int			psn_offset;
	int			extra_bytes;
	enum host		from;
	bool			bad_icrc;
} forgeries[] = {
	{ "an ACK for an unsent PSN", A_WRITE, "unexpected_pkts", .psn_offset = 1 },
	{ "an ACK for an old PSN", A_WRITE, "duplicate_pkts", .psn_offset = -1 },
	{ "an ACK from a stranger", A_WRITE, "unexpected_pkts", .from = STRANGER },
	{ "an ACK with a payload", A_WRITE, "malformed_pkts", .extra_bytes = 4 },
	{ "an ACK of an atomic", A_WRITE, FATAL, RC(ATOMIC_ACKNOWLEDGE), .extra_bytes = 8 },
	{ "an ACK in place of a READ response", A_READ, "out_of_sequence_pkts", RC(ACKNOWLEDGE) },
	{ "a NAK for an unsent PSN", A_WRITE, "rcvd_naks unexpected_pkts",
	  .syndrome = REMOTE_ACCESS_NAK, .psn_offset = 1 },
	{ "a NAK with a reserved code", A_WRITE, "unexpected_pkts", .syndrome = RESERVED_NAK },
	{ "a READ response for an unsent PSN", A_READ, "unexpected_pkts", .psn_offset = 1 },
	{ "a READ response from a stranger", A_READ, "unexpected_pkts", .from = STRANGER },
	{ "a READ response with a bad ICRC", A_READ, "icrc_errors", .bad_icrc = true },
	{ "a READ response with a NAK", A_READ, "unexpected_pkts", .syndrome = REMOTE_ACCESS_NAK },
	{ "a READ response that is overlong", A_READ, FATAL, .extra_bytes = 1 },
	{ "a READ response that is short", A_READ, FATAL, .extra_bytes = -1 },
	{ "a READ response that does not end", A_READ, FATAL, RESPONSE(FIRST) },
	{ "a READ response to a WRITE", A_WRITE, FATAL, RESPONSE(ONLY) },
};

static struct packet forge_response(struct victim *victim, u8 opcode)
{
	bool has_data = opcode < RC(ACKNOWLEDGE);
	struct packet response = forge(victim, opcode, has_data ? block_size(victim) : 0, 0);

	response.psn = victim->send_psn;
	return response;
}

static u8 proper_opcode(enum ib_wr_opcode request)
{
	return request == A_READ ? RESPONSE(ONLY) : RC(ACKNOWLEDGE);
}

static void start_request(struct victim *victim, enum ib_wr_opcode opcode)
{
	struct ib_sge sge = { victim->window.address, block_size(victim), victim->window.key };
	struct ib_rdma_wr wr = request(opcode, &sge, 0, 0);
	struct packet sent;

	post(victim->end, &wr.wr);
	/* Earlier requests may have been sent more than once. */
	do
		sent = take_packet(victim->tap, &victim->tap->requests);
	while (sent.qpn != victim->peer_qpn || sent.psn != (victim->send_psn & PSN_BITS));
	check_equal(sent.opcode, opcode == A_READ ? RC(RDMA_READ_REQUEST) : RC(RDMA_WRITE_ONLY));
}

static void finish_request(struct victim *victim, enum ib_wr_opcode opcode)
{
	struct packet response = forge_response(victim, proper_opcode(opcode));

	send_packet(victim->tap, &response);
	expect_completion(&victim->end->sends, IB_WC_SUCCESS);
	expect_stored(victim, response.size);
	expect_outcome(victim, "", IB_QPS_RTS);
	victim->send_psn++;
}

static void expect_ignored(struct victim *victim, const char *counters)
{
	struct ib_wc wc;

	expect_outcome(victim, counters, IB_QPS_RTS);
	expect_silence(victim);
	check_equal(ib_poll_cq(victim->end->sends.cq, 1, &wc), 0);
}

static void forgery_completes_nothing(struct victim *victim, const void *arg)
{
	const struct forgery *forgery = arg;
	struct packet response;

	start_request(victim, forgery->request);
	finish_request(victim, forgery->request);

	start_request(victim, forgery->request);
	response = forge_response(victim, forgery->opcode ?: proper_opcode(forgery->request));
	response.syndrome = forgery->syndrome ?: ACK;
	response.from = forgery->from ?: PEER;
	response.psn += forgery->psn_offset;
	response.size += forgery->extra_bytes;
	response.bad_icrc = forgery->bad_icrc;
	send_packet(victim->tap, &response);

	if (strcmp(forgery->counters, FATAL)) {
		expect_ignored(victim, forgery->counters);
		finish_request(victim, forgery->request);
	} else {
		expect_completion(&victim->end->sends, IB_WC_BAD_RESP_ERR);
		expect_outcome(victim, FATAL, IB_QPS_ERR);
		check_equal(skb_queue_len(&victim->tap->responses), 0);
	}
}

static void forgery_case(const void *arg)
{
	try_each_victim(IB_MTU_1024, forgery_completes_nothing, arg);
}

static void idle_qp_stores_nothing(struct victim *victim, const void *unused)
{
	struct packet response;

	start_request(victim, A_READ);
	finish_request(victim, A_READ);

	response = forge_response(victim, RESPONSE(ONLY));
	send_packet(victim->tap, &response);
	expect_ignored(victim, "unexpected_pkts");
	response.psn--;
	send_packet(victim->tap, &response);
	expect_ignored(victim, "duplicate_pkts");

	start_request(victim, A_READ);
	finish_request(victim, A_READ);
}

static void idle_case(const void *unused)
{
	try_each_victim(IB_MTU_1024, idle_qp_stores_nothing, NULL);
}

void rsig_response_cases(void)
{
	for (int i = 0; i < ARRAY_SIZE(forgeries); i++)
		run_case(forgery_case, &forgeries[i], "%s", forgeries[i].name);
	run_case(idle_case, NULL, "a READ response when nothing is outstanding");
}
