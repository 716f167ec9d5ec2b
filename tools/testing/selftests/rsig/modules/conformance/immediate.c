// SPDX-License-Identifier: GPL-2.0
/* Immediate data: each rule of <rdma/ib_imm.h>, from near to far. */
#include <rdma/ib_imm.h>

#include "buffer.h"
#include "groups.h"

/* Several packets at any MTU, and a last one that needs padding. */
#define LENGTH	(3 * SZ_4K + 5)
#define SHORT	64
#define VALUE	cpu_to_be32(0x89abcdef)

static const struct variant {
	const char		*name;
	enum ib_wr_opcode	opcode;
	bool			srq;
} variants[] = {
	{ "SEND", IB_WR_SEND_WITH_IMM },
	{ "WRITE", IB_WR_RDMA_WRITE_WITH_IMM },
	{ "SEND to an SRQ", IB_WR_SEND_WITH_IMM, .srq = true },
	{ "WRITE to an SRQ", IB_WR_RDMA_WRITE_WITH_IMM, .srq = true },
};

struct fixture {
	struct end	*near;
	struct end	*far;
	bool		writes;
	struct buffer	*source;
	const u8	*sent;
	/* On the far end: the buffer of a receive, and the one that @mr exposes. */
	struct buffer	*inbox;
	struct buffer	*window;
	struct ib_mr	*mr;
	struct ib_sge	inbox_sge;
	/* The request, which a case may change before it posts it. */
	struct ib_sge	sge;
	struct ib_rdma_wr wr;
};

static struct fixture *new_fixture_with(const struct variant *variant, u32 length,
					struct pair_options options)
{
	struct fixture *f = case_zalloc(sizeof(*f));
	struct pair *pair;

	skip_unless(rdma_cap_imm_data(subject.device, subject.port), "no immediate data");
	options.far_pd = new_pd_on(peer->device);
	if (variant->srq)
		options.far_srq = new_srq(options.far_pd, 8, MAX_SGES)->srq;
	pair = new_pair(&options);

	f->near = &pair->near;
	f->far = &pair->far;
	f->writes = variant->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	f->source = new_random_buffer(pair->pd, LENGTH, &f->sent);
	f->inbox = new_poisoned_buffer(options.far_pd, LENGTH);
	f->window = new_poisoned_buffer(options.far_pd, LENGTH);
	f->mr = expose(f->far, f->window);
	f->inbox_sge = buffer_sge(f->inbox, 0, LENGTH);
	f->sge = buffer_sge(f->source, 0, length);
	f->wr = request(variant->opcode, length ? &f->sge : NULL, f->mr->iova, f->mr->rkey);
	f->wr.wr.ex.imm_data = VALUE;
	return f;
}

static struct fixture *new_fixture(const struct variant *variant, u32 length)
{
	return new_fixture_with(variant, length, (struct pair_options){});
}

static void post_inbox(struct fixture *f, u64 id)
{
	post_receive(f->far, id, &f->inbox_sge, 1);
}

static void expect_sent(struct fixture *f)
{
	check_equal(expect_completion(&f->near->sends, IB_WC_SUCCESS).opcode,
		    f->writes ? IB_WC_RDMA_WRITE : IB_WC_SEND);
}

/* @wc reports the request, whose bytes are in place, and nowhere else. */
static void judge_arrival(struct fixture *f, struct ib_wc wc, u64 id)
{
	check_equal(wc.status, IB_WC_SUCCESS);
	check_equal(wc.wr_id, id);
	check(wc.qp == f->far->qp, "the receive names another QP");
	judge_immediate(&wc, &f->wr.wr, f->sge.length);
	expect_only(f->window, 0, f->sent, f->writes ? f->sge.length : 0);
	expect_only(f->inbox, 0, f->sent, f->writes ? 0 : f->sge.length);
}

static void expect_delivery(struct fixture *f, u64 id)
{
	judge_arrival(f, expect_completion(&f->far->receives, IB_WC_SUCCESS), id);
	expect_sent(f);
}

static void deliver(struct fixture *f, u64 id)
{
	post(f->near, &f->wr.wr);
	expect_delivery(f, id);
}

/* Both ends have failed, and the far one has had these events, besides an SRQ's. */
static void expect_failure(struct fixture *f, enum ib_wc_status status, unsigned long events)
{
	expect_completion(&f->near->sends, status);
	expect_state(f->near, IB_QPS_ERR);
	expect_state(f->far, IB_QPS_ERR);
	if (f->far->qp->srq) {
		expect_event(&f->far->events, IB_EVENT_QP_LAST_WQE_REACHED);
		events |= BIT(IB_EVENT_QP_LAST_WQE_REACHED);
	}
	check_equal(f->far->events.seen, events);
	check_equal(f->near->events.seen, 0);
}

/* rxe departs from the specification in some statuses, which are pinned here. */
static enum ib_wc_status status_on(const struct end *end, enum ib_wc_status specified,
				   enum ib_wc_status on_rxe)
{
	return end->qp->device->ops.driver_id == RDMA_DRIVER_RXE ? on_rxe : specified;
}

/* A spare receive is always posted, and would show a second completion. */
static void one_completion_at_each_end(const void *variant)
{
	u32 mtu = ib_mtu_enum_to_int(subject.max_mtu);
	const u32 lengths[] = { 0, 1, 4, mtu - 4, mtu - 1, mtu, mtu + 1, 2 * mtu, LENGTH };
	const u32 values[] = { 0, U32_MAX, 0x01020304 };
	struct fixture *f = new_fixture(variant, LENGTH);

	post_inbox(f, 0);
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		doing("%u bytes", lengths[i]);
		f->sge.length = lengths[i];
		f->wr.wr.num_sge = !!lengths[i];
		f->wr.wr.ex.imm_data = cpu_to_be32(values[i % ARRAY_SIZE(values)]);
		post_inbox(f, i + 1);
		deliver(f, i);
	}
	expect_no_completion(&f->far->receives);
	expect_no_completion(&f->near->sends);
}

static void local_completion_follows_arrival(const void *variant)
{
	struct fixture *f = new_fixture(variant, LENGTH);
	struct ib_wc wc;

	post_inbox(f, 1);
	post(f->near, &f->wr.wr);
	expect_sent(f);
	memset(buffer_to_cpu(f->source), 0, LENGTH);
	buffer_to_device(f->source);
	/* A card may acknowledge before it has written the completion. */
	if (subject.pin_rsig)
		check_equal(ib_poll_cq(f->far->receives.cq, 1, &wc), 1);
	else
		wc = expect_completion(&f->far->receives, IB_WC_SUCCESS);
	judge_arrival(f, wc, 1);
}

static void remote_invalidation_is_a_second_message(const void *variant)
{
	struct fixture *f = new_fixture(variant, LENGTH);
	struct ib_send_wr invalidate = request(IB_WR_SEND_WITH_INV, NULL, 0, 0).wr;
	struct ib_wc wc;

	/* The two share a union, so this would invalidate if they were mixed up. */
	f->wr.wr.ex.invalidate_rkey = f->mr->rkey;
	post_inbox(f, 1);
	deliver(f, 1);

	invalidate.ex.invalidate_rkey = f->mr->rkey;
	f->wr.wr.next = &invalidate;
	post_inbox(f, 2);
	post_inbox(f, 3);
	deliver(f, 2);
	wc = expect_completion(&f->far->receives, IB_WC_SUCCESS);
	check_equal(wc.wc_flags & (IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE), IB_WC_WITH_INVALIDATE);
	check_equal(wc.ex.invalidate_rkey, f->mr->rkey);
	expect_completion(&f->near->sends, IB_WC_SUCCESS);

	f->wr = request(IB_WR_RDMA_WRITE, &f->sge, f->mr->iova, f->mr->rkey);
	post(f->near, &f->wr.wr);
	expect_failure(f, IB_WC_REM_ACCESS_ERR, BIT(IB_EVENT_QP_ACCESS_ERR));
}

/* The receive is late, so the request is sent again while the invalidation waits. */
static void local_invalidation_follows_it(const void *variant)
{
	struct fixture *f = new_fixture(variant, LENGTH);
	struct ib_send_wr invalidate = request(IB_WR_LOCAL_INV, NULL, 0, 0).wr;
	struct ib_mr *mr = expose(f->near, f->source);

	f->sge = (struct ib_sge){ mr->iova, LENGTH, mr->lkey };
	invalidate.ex.invalidate_rkey = mr->rkey;
	invalidate.send_flags |= IB_SEND_FENCE;
	f->wr.wr.next = &invalidate;
	post(f->near, &f->wr.wr);
	expect_no_completion(&f->near->sends);
	post_inbox(f, 1);
	expect_delivery(f, 1);
	check_equal(expect_completion(&f->near->sends, IB_WC_SUCCESS).opcode, IB_WC_LOCAL_INV);
	invalidate_locally(f->far, f->mr->rkey);

	/* Without its data, the immediate does not leave either. */
	f->wr.wr.next = NULL;
	post_inbox(f, 2);
	post(f->near, &f->wr.wr);
	expect_completion(&f->near->sends,
			  status_on(f->near, IB_WC_LOC_PROT_ERR, IB_WC_WR_FLUSH_ERR));
	expect_state(f->near, IB_QPS_ERR);
	expect_no_completion(&f->far->receives);
	expect_state(f->far, IB_QPS_RTS);
}

static void solicited_flag_applies(const void *variant)
{
	struct fixture *f = new_fixture(variant, LENGTH);
	struct ib_rdma_wr plain = request(IB_WR_RDMA_WRITE, NULL, f->mr->iova, f->mr->rkey);
	struct queue *receives = &f->far->receives;

	post_inbox(f, 1);
	post_inbox(f, 2);
	reinit_completion(&receives->notified);
	check_ok(ib_req_notify_cq(receives->cq, IB_CQ_SOLICITED));
	plain.wr.send_flags |= IB_SEND_SOLICITED;
	execute(f->near, &plain.wr);
	execute(f->near, &f->wr.wr);
	check(!wait_for_completion_timeout(&receives->notified, HZ / 20), "notified unsolicited");

	f->wr.wr.send_flags |= IB_SEND_SOLICITED;
	execute(f->near, &f->wr.wr);
	check(wait_for_completion_timeout(&receives->notified, PATIENCE), "not notified");
	for (int id = 1; id <= 2; id++)
		judge_arrival(f, expect_completion(receives, IB_WC_SUCCESS), id);
}

/* Returns an SGE for the inbox, in an MR that the device may not write to. */
static struct ib_sge read_only_inbox(struct fixture *f)
{
	struct ib_mr *mr = new_region(f->far->qp->pd, 0, DIV_ROUND_UP(LENGTH, PAGE_SIZE))->mr;

	register_range(f->far, mr, f->inbox, 0, LENGTH, 0);
	return (struct ib_sge){ mr->iova, LENGTH, mr->lkey };
}

static void write_asks_nothing_of_the_receive(const void *variant)
{
	struct fixture *f = new_fixture(variant, LENGTH);
	struct ib_sge tiny = buffer_sge(f->inbox, 0, 1), read_only = read_only_inbox(f);
	struct ib_sge bad_key = { f->mr->iova, LENGTH, ib_inc_rkey(f->mr->lkey) };

	post_receive(f->far, 0, NULL, 0);
	post_receive(f->far, 1, &tiny, 1);
	post_receive(f->far, 2, &read_only, 1);
	post_receive(f->far, 3, &bad_key, 1);
	for (int id = 0; id <= 3; id++)
		deliver(f, id);
}

static void send_needs_room_for_its_data_alone(const void *variant)
{
	struct fixture *f = new_fixture(variant, 0);

	post_receive(f->far, 1, NULL, 0);
	deliver(f, 1);

	f = new_fixture(variant, SHORT);
	f->inbox_sge.length = SHORT;
	post_inbox(f, 2);
	deliver(f, 2);

	f->sge.length++;
	post_inbox(f, 3);
	post(f->near, &f->wr.wr);
	expect_completion(&f->far->receives,
			  status_on(f->far, IB_WC_LOC_LEN_ERR, IB_WC_LOC_QP_OP_ERR));
	expect_failure(f, status_on(f->far, IB_WC_REM_INV_REQ_ERR, IB_WC_REM_OP_ERR), 0);
	expect_only(f->inbox, 0, f->sent, SHORT);
}

static void send_needs_local_write(const void *variant)
{
	struct fixture *f = new_fixture(variant, SHORT);

	f->inbox_sge = read_only_inbox(f);
	post_inbox(f, 1);
	post(f->near, &f->wr.wr);
	expect_completion(&f->far->receives,
			  status_on(f->far, IB_WC_LOC_PROT_ERR, IB_WC_LOC_QP_OP_ERR));
	expect_failure(f, IB_WC_REM_OP_ERR, 0);
	expect_only(f->inbox, 0, NULL, 0);
}

static void any_receive_matches_any_message(const void *variant)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_RDMA_WRITE_WITH_IMM, IB_WR_SEND_WITH_IMM, IB_WR_RDMA_WRITE, IB_WR_SEND,
		IB_WR_RDMA_WRITE_WITH_IMM, IB_WR_RDMA_WRITE_WITH_IMM, IB_WR_SEND_WITH_IMM,
	};
	struct fixture *f = new_fixture(variant, SHORT);
	struct ib_rdma_wr chain[ARRAY_SIZE(opcodes)];
	u64 id = 0;

	for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		chain[i] = request(opcodes[i], &f->sge, f->mr->iova, f->mr->rkey);
		chain[i].wr.ex.imm_data = cpu_to_be32(100 + i);
		chain[i].wr.next = i + 1 < ARRAY_SIZE(opcodes) ? &chain[i + 1].wr : NULL;
		post_inbox(f, i);
	}
	post(f->near, &chain->wr);
	for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct ib_wc wc;

		doing("request %d", i);
		expect_completion(&f->near->sends, IB_WC_SUCCESS);
		if (opcodes[i] == IB_WR_RDMA_WRITE)
			continue;
		wc = expect_completion(&f->far->receives, IB_WC_SUCCESS);
		check_equal(wc.wr_id, id++);
		if (opcodes[i] == IB_WR_SEND)
			check_equal(wc.wc_flags & IB_WC_WITH_IMM, 0);
		else
			judge_immediate(&wc, &chain[i].wr, SHORT);
	}
	expect_no_completion(&f->far->receives);
}

static void waits_for_a_receive(const void *variant)
{
	static const u32 lengths[] = { 0, SHORT, LENGTH };

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct fixture *f = new_fixture(variant, lengths[i]);

		doing("%u bytes", lengths[i]);
		post(f->near, &f->wr.wr);
		expect_no_completion(&f->near->sends);
		post_inbox(f, 1);
		expect_delivery(f, 1);
	}
}

static void retries_run_out(const void *variant)
{
	struct pair_options options = { .rnr_retries = 2 };
	struct fixture *f = new_fixture_with(variant, LENGTH, options);
	u32 before_last_packet = rounddown(LENGTH, ib_mtu_enum_to_int(subject.max_mtu));

	post(f->near, &f->wr.wr);
	expect_completion(&f->near->sends, IB_WC_RNR_RETRY_EXC_ERR);
	expect_state(f->near, IB_QPS_ERR);
	expect_state(f->far, IB_QPS_RTS);
	check_equal(f->near->events.seen | f->far->events.seen, 0);
	/* Only the last packet of a WRITE says that it needs a receive. */
	expect_only(f->window, 0, f->sent, f->writes ? before_last_packet : 0);
}

enum flaw { WRONG_KEY, OUT_OF_BOUNDS, NO_RIGHT, FLAWS };

static struct fixture *post_flawed_write(const struct variant *variant, u32 length, enum flaw flaw)
{
	static const char *const names[] = { "a wrong key", "one byte too far", "no right" };
	struct fixture *f = new_fixture(variant, length);

	doing("%s", names[flaw]);
	if (flaw == WRONG_KEY) {
		f->wr.rkey = ib_inc_rkey(f->wr.rkey);
	} else if (flaw == OUT_OF_BOUNDS) {
		f->wr.remote_addr += LENGTH - length + 1;
	} else {
		invalidate_locally(f->far, f->mr->rkey);
		register_range(f->far, f->mr, f->window, 0, LENGTH,
			       FULL_ACCESS & ~IB_ACCESS_REMOTE_WRITE);
		f->wr.rkey = f->mr->rkey;
	}
	post_inbox(f, 1);
	post(f->near, &f->wr.wr);
	return f;
}

static void bad_key_fails_the_receive(const void *variant)
{
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct fixture *f = post_flawed_write(variant, SHORT, flaw);

		expect_completion(&f->far->receives,
				  status_on(f->far, IB_WC_LOC_ACCESS_ERR, IB_WC_REM_ACCESS_ERR));
		expect_failure(f, IB_WC_REM_ACCESS_ERR, 0);
		expect_only(f->window, 0, NULL, 0);
	}
}

/* The first packet is that of any WRITE, so no receive is involved yet. */
static void bad_key_raises_an_event(const void *variant)
{
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct fixture *f = post_flawed_write(variant, LENGTH, flaw);

		expect_failure(f, IB_WC_REM_ACCESS_ERR, BIT(IB_EVENT_QP_ACCESS_ERR));
		if (f->far->qp->srq)
			expect_no_completion(&f->far->receives);
		else
			expect_completion(&f->far->receives, IB_WC_WR_FLUSH_ERR);
		expect_only(f->window, 0, NULL, 0);
	}
}

static void empty_write_needs_no_key(const void *variant)
{
	struct fixture *f = new_fixture(variant, 0);

	f->wr.remote_addr = U64_MAX;
	f->wr.rkey = U32_MAX;
	post_receive(f->far, 1, NULL, 0);
	deliver(f, 1);
}

/* No iWARP device need be at hand: the query reads only what a driver tells the core. */
static void query_follows_the_transport(const void *unused)
{
	struct ib_port_data *ports = case_zalloc(5 * sizeof(*ports));
	struct ib_device *model = case_zalloc(sizeof(*model));

	model->phys_port_cnt = 4;
	model->port_data = ports;
	ports[1].immutable.core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	ports[2].immutable.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE;
	ports[3].immutable.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	ports[4].immutable.core_cap_flags = RDMA_CORE_PORT_IWARP;
	for (u32 port = 0; port <= 5; port++)
		check_equal(rdma_cap_imm_data(model, port), port >= 1 && port <= 3);
	check_equal(rdma_cap_imm_data(subject.device, subject.port), true);
}

void immediate_cases(void)
{
	for (const struct variant *v = variants; v < variants + ARRAY_SIZE(variants); v++) {
		run_case(one_completion_at_each_end, v, "%s: one completion at each end", v->name);
		run_case(local_completion_follows_arrival, v,
			 "%s: the local completion follows the arrival", v->name);
		run_case(remote_invalidation_is_a_second_message, v,
			 "%s: a remote invalidation is a second message", v->name);
		run_case(local_invalidation_follows_it, v, "%s: a local invalidation follows it",
			 v->name);
		run_case(solicited_flag_applies, v, "%s: the solicited flag applies", v->name);
		run_case(waits_for_a_receive, v, "%s: it waits for a receive", v->name);
		run_case(retries_run_out, v, "%s: RNR retries run out", v->name);

		if (v->opcode == IB_WR_SEND_WITH_IMM) {
			run_case(send_needs_room_for_its_data_alone, v,
				 "%s: it needs room for its data alone", v->name);
			run_case(send_needs_local_write, v, "%s: it needs local write", v->name);
			run_case(any_receive_matches_any_message, v,
				 "%s: it shares its receives with other messages", v->name);
			continue;
		}
		run_case(write_asks_nothing_of_the_receive, v, "%s: any receive will do", v->name);
		run_case(empty_write_needs_no_key, v, "%s: an empty one needs no key", v->name);
		run_case(bad_key_fails_the_receive, v,
			 "%s: a bad key in its only packet fails the receive", v->name);
		run_case(bad_key_raises_an_event, v,
			 "%s: a bad key in its first packet raises an event", v->name);
	}
	run_case(query_follows_the_transport, NULL, "the query follows the transport");
}
