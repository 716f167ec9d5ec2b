// SPDX-License-Identifier: GPL-2.0
/* Requests that are not executed, and that the connection survives. */
#include "../groups.h"
#include "victim.h"

enum flaw {
	BAD_ICRC, WRONG_SOURCE, WRONG_DESTINATION, UNKNOWN_QP, WRONG_PKEY, DATAGRAM, WRONG_VERSION,
	UNRELIABLE,
	OTHER_TRANSPORT, CUT_IN_THE_BTH, CUT_BEHIND_THE_BTH, ONLY_PADDING, BEYOND_ANY_MTU,
	CONGESTION, FLAWS
};

static const struct {
	const char	*name;
	const char	*counter;
} flaws[FLAWS] = {
	[BAD_ICRC] = { "a bad ICRC", "icrc_errors" },
	[WRONG_SOURCE] = { "a wrong source address", "unexpected_pkts" },
	[WRONG_DESTINATION] = { "another address of the device", "unexpected_pkts" },
	[UNKNOWN_QP] = { "an unknown QP", "unexpected_pkts" },
	[WRONG_PKEY] = { "a wrong P_Key", "unexpected_pkts" },
	[DATAGRAM] = { "a UD opcode", "unexpected_pkts" },
	[WRONG_VERSION] = { "a wrong transport version", "malformed_pkts" },
	[UNRELIABLE] = { "a UC opcode", "unexpected_pkts" },
	[OTHER_TRANSPORT] = { "an RD opcode", "malformed_pkts" },
	[CUT_IN_THE_BTH] = { "half a BTH", "icrc_errors" },
	[CUT_BEHIND_THE_BTH] = { "an end just behind the BTH", "malformed_pkts" },
	[ONLY_PADDING] = { "more padding than payload", "malformed_pkts" },
	[BEYOND_ANY_MTU] = { "a payload of over 4096 bytes", "malformed_pkts" },
	[CONGESTION] = { "a congestion notification", "rcvd_cnps" },
};

static void spoil(struct packet *packet, enum flaw flaw)
{
	switch (flaw) {
	case BAD_ICRC:
		packet->bad_icrc = true;
		break;
	case WRONG_SOURCE:
		packet->from = STRANGER;
		break;
	case WRONG_DESTINATION:
		packet->to = SECOND_ADDRESS;
		break;
	case UNKNOWN_QP:
		packet->qpn ^= BIT(23);
		break;
	case WRONG_PKEY:
		packet->pkey ^= 1;
		break;
	case DATAGRAM:
		packet->opcode = IB_OPCODE_UD_SEND_ONLY;
		break;
	case WRONG_VERSION:
		packet->version = 1;
		break;
	case UNRELIABLE:
		packet->opcode = IB_OPCODE_UC_SEND_ONLY;
		break;
	case OTHER_TRANSPORT:
		packet->opcode |= IB_OPCODE_RD;
		break;
	case CUT_IN_THE_BTH:
		packet->cut_to = BTH_SIZE / 2;
		break;
	case CUT_BEHIND_THE_BTH:
		packet->cut_to = BTH_SIZE + 2;
		break;
	case ONLY_PADDING:
		packet->size = 0;
		packet->false_pad = 1;
		break;
	case CONGESTION:
		packet->opcode = IB_OPCODE_CNP | 1;
		packet->size = 16;
		break;
	default:
		packet->size = SZ_4K + 4;
		break;
	}
}

static void expect_dropped(struct victim *victim, const struct packet *packet, const char *counter)
{
	send_packet(victim->tap, packet);
	expect_outcome(victim, counter, IB_QPS_RTS);
	expect_silence(victim);
}

static void send_flawed(struct victim *victim, u8 opcode, enum flaw flaw)
{
	u32 length = block_size(victim);
	struct packet packet;

	packet = forge(victim, opcode, opcode == RC(RDMA_READ_REQUEST) ? 0 : length, length);
	spoil(&packet, flaw);
	expect_dropped(victim, &packet, flaws[flaw].counter);
}

/* Each request is then sent without its flaw, and needs the same key and receive. */
static void flawed_requests_are_dropped(struct victim *victim, const void *arg)
{
	enum flaw flaw = (uintptr_t)arg;
	u32 length = block_size(victim);

	send_flawed(victim, RC(RDMA_WRITE_ONLY), flaw);
	good_write(victim, length);
	send_flawed(victim, RC(RDMA_READ_REQUEST), flaw);
	good_read(victim, length);
	for (int invalidate = 0; invalidate < 2; invalidate++) {
		receive_into_window(victim, length);
		send_flawed(victim, invalidate ? RC(SEND_ONLY_WITH_INVALIDATE) : RC(SEND_ONLY),
			    flaw);
		good_send(victim, length, invalidate);
	}
}

static void flaw_case(const void *arg)
{
	try_each_victim(IB_MTU_1024, flawed_requests_are_dropped, arg);
}

static void gap_draws_one_nak(struct victim *victim, const void *unused)
{
	u32 length = block_size(victim);
	struct packet early = forge(victim, RC(RDMA_WRITE_ONLY), length, length);

	early.psn++;
	send_packet(victim->tap, &early);
	expect_acknowledge(victim, SEQUENCE_NAK, victim->psn);
	expect_outcome(victim, "out_of_sequence_pkts sent_naks", IB_QPS_RTS);
	expect_dropped(victim, &early, "out_of_sequence_pkts");
	good_write(victim, length);
}

static void send_needs_a_receive(struct victim *victim, const void *unused)
{
	struct packet send = forge(victim, RC(SEND_ONLY_WITH_INVALIDATE), block_size(victim), 0);

	send_packet(victim->tap, &send);
	expect_acknowledge(victim, RNR_NAK | IB_RNR_TIMER_005_12, victim->psn);
	expect_outcome(victim, "sent_rnr_naks", IB_QPS_RTS);
	receive_into_window(victim, send.size);
	good_send(victim, send.size, true);
}

static void duplicate_is_not_stored(struct victim *victim, const void *unused)
{
	u32 length = block_size(victim);
	struct packet again;

	good_write(victim, length);
	again = forge(victim, RC(RDMA_WRITE_ONLY), length, length);
	again.psn--;
	send_packet(victim->tap, &again);
	expect_acknowledge(victim, ACK, again.psn);
	expect_outcome(victim, "duplicate_pkts", IB_QPS_RTS);
}

static void duplicate_read_gains_nothing(struct victim *victim, const void *unused)
{
	struct packet read = forge(victim, RC(RDMA_READ_REQUEST), 0, block_size(victim));
	struct packet longer = read, earlier = read, other_key = read;

	good_read(victim, read.length);
	send_packet(victim->tap, &read);
	expect_read_responses(victim, read.psn, read.length);
	expect_outcome(victim, "duplicate_pkts", IB_QPS_RTS);

	longer.length++;
	earlier.address--;
	other_key.key = victim->window.buffer->lkey;
	send_packet(victim->tap, &longer);
	expect_outcome(victim, "unexpected_pkts", IB_QPS_RTS);
	send_packet(victim->tap, &earlier);
	expect_outcome(victim, "unexpected_pkts", IB_QPS_RTS);
	send_packet(victim->tap, &other_key);
	expect_outcome(victim, "unexpected_pkts", IB_QPS_RTS);

	spoil_window(&victim->window, INVALIDATED_LOCALLY, IB_WR_RDMA_READ);
	expect_dropped(victim, &read, "duplicate_pkts unexpected_pkts");
}

static const struct sequence {
	const char	*name;
	void		(*body)(struct victim *victim, const void *unused);
} sequences[] = {
	{ "a gap in the PSNs draws one NAK", gap_draws_one_nak },
	{ "a SEND without a receive draws an RNR NAK", send_needs_a_receive },
	{ "a duplicate WRITE is acknowledged, and not stored", duplicate_is_not_stored },
	{ "a duplicate READ gets no more than its key allows", duplicate_read_gains_nothing },
};

static void sequence_case(const void *arg)
{
	const struct sequence *sequence = arg;

	try_each_victim(IB_MTU_1024, sequence->body, NULL);
}

void rsig_drop_cases(void)
{
	for (uintptr_t flaw = 0; flaw < FLAWS; flaw++)
		run_case(flaw_case, (void *)flaw, "%s", flaws[flaw].name);
	for (int i = 0; i < ARRAY_SIZE(sequences); i++)
		run_case(sequence_case, &sequences[i], "%s", sequences[i].name);
}
