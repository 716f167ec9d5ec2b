// SPDX-License-Identifier: GPL-2.0
/* Work queues and CQs: signalling, flushing and running full. */
#include "groups.h"
#include "pair.h"

#define PENDING	4

/* A chain of empty signalled requests, with IDs from 0. */
static struct ib_rdma_wr *new_chain(enum ib_wr_opcode opcode, u32 count)
{
	struct ib_rdma_wr *chain = case_zalloc(array_size(count, sizeof(*chain)));

	for (u32 i = 0; i < count; i++) {
		chain[i] = request(opcode, NULL, 0, 0);
		chain[i].wr.wr_id = i;
		chain[i].wr.next = i + 1 < count ? &chain[i + 1].wr : NULL;
	}
	return chain;
}

static void expect_in_order(struct queue *queue, u32 count, enum ib_wc_status status)
{
	for (u32 id = 0; id < count; id++)
		check_equal(expect_completion(queue, status).wr_id, id);
	expect_no_completion(queue);
}

static void unsignalled_requests_are_silent(const void *unused)
{
	struct ib_rdma_wr *chain = new_chain(IB_WR_RDMA_WRITE, 3);
	struct end *end = &new_pair(NULL)->near;

	chain[0].wr.send_flags = 0;
	chain[2].wr.send_flags = 0;
	check_equal(execute(end, &chain->wr).wr_id, 1);
	expect_no_completion(&end->sends);
}

static void only_solicited_messages_notify(const void *unused)
{
	struct ib_rdma_wr wr = request(IB_WR_SEND, NULL, 0, 0);
	struct pair *pair = new_pair(NULL);
	struct queue *receives = &pair->far.receives;

	post_receive(&pair->far, 0, NULL, 0);
	post_receive(&pair->far, 1, NULL, 0);
	check_ok(ib_req_notify_cq(receives->cq, IB_CQ_SOLICITED));
	execute(&pair->near, &wr.wr);
	check(!wait_for_completion_timeout(&receives->notified, HZ / 20), "notified unsolicited");

	wr.wr.send_flags |= IB_SEND_SOLICITED;
	execute(&pair->near, &wr.wr);
	check(wait_for_completion_timeout(&receives->notified, PATIENCE), "not notified");
	expect_in_order(receives, 2, IB_WC_SUCCESS);
}

/* The SENDs stay pending, as the far end has no receive. */
static void error_state_flushes_everything(const void *unused)
{
	struct ib_rdma_wr *chain = new_chain(IB_WR_SEND, PENDING);
	struct end *end = &new_pair(NULL)->near;

	chain[1].wr.send_flags = 0;
	for (int round = 0; round < 2; round++) {
		doing("requests posted %s the change of state", round ? "after" : "before");
		post(end, &chain->wr);
		for (int id = 0; id < PENDING; id++)
			post_receive(end, id, NULL, 0);
		if (!round)
			set_state(end, IB_QPS_ERR);
		expect_in_order(&end->sends, PENDING, IB_WC_WR_FLUSH_ERR);
		expect_in_order(&end->receives, PENDING, IB_WC_WR_FLUSH_ERR);
	}
}

struct flush_count {
	struct ib_cqe	cqe;
	atomic_t	flushed;
};

static void count_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status == IB_WC_WR_FLUSH_ERR)
		atomic_inc(&container_of(wc->wr_cqe, struct flush_count, cqe)->flushed);
}

static void drain_waits_for_everything(const void *unused)
{
	struct flush_count *count = case_zalloc(sizeof(*count));
	struct ib_send_wr send = { .wr_cqe = &count->cqe, .opcode = IB_WR_SEND };
	struct ib_recv_wr receive = { .wr_cqe = &count->cqe };
	struct pair_options options = { .near_cq = new_polled_cq(4 * PENDING) };
	struct end *end;

	count->cqe.done = count_flush;
	end = &new_pair(&options)->near;

	for (int i = 0; i < PENDING; i++) {
		post(end, &send);
		check_ok(ib_post_recv(end->qp, &receive, NULL));
	}
	ib_drain_qp(end->qp);
	check_equal(atomic_read(&count->flushed), 2 * PENDING);
}

/* No slot comes free during the post, as the far end has no receive yet. */
static void full_send_queue_refuses(const void *unused)
{
	struct pair *pair = new_pair(NULL);
	struct end *end = &pair->near;
	u32 depth = end->cap.max_send_wr;
	struct ib_rdma_wr *chain = new_chain(IB_WR_SEND, depth + 1);
	const struct ib_send_wr *bad = NULL;

	check_equal(ib_post_send(end->qp, &chain->wr, &bad), -ENOMEM);
	check(bad == &chain[depth].wr, "bad_wr is not request %u", depth);
	for (u32 id = 0; id <= depth; id++) {
		post_receive(&pair->far, id, NULL, 0);
		check_equal(expect_completion(&end->sends, IB_WC_SUCCESS).wr_id, id);
		expect_completion(&pair->far.receives, IB_WC_SUCCESS);
		if (id == depth - 1)
			post(end, bad);
	}
}

static void full_receive_queue_refuses(const void *unused)
{
	struct end *end = &new_pair(NULL)->near;
	const struct ib_recv_wr *bad = NULL;
	struct ib_recv_wr extra = {};

	for (u32 id = 0; id < end->cap.max_recv_wr; id++)
		post_receive(end, id, NULL, 0);
	check_equal(ib_post_recv(end->qp, &extra, &bad), -ENOMEM);
	check(bad == &extra, "bad_wr is not the extra receive");
	set_state(end, IB_QPS_ERR);
	expect_in_order(&end->receives, end->cap.max_recv_wr, IB_WC_WR_FLUSH_ERR);
}

static void cq_overflow_raises_an_event(const void *unused)
{
	struct pair_options options = { .depth = 64, .send_cq_size = 4 };
	struct end *end = &new_pair(&options)->near;

	check(end->sends.cq->cqe < options.depth - 1, "the CQ is too large to overflow");
	post(end, &new_chain(IB_WR_RDMA_WRITE, options.depth)->wr);
	expect_event(&end->sends.events, IB_EVENT_CQ_ERR);
	expect_state(end, IB_QPS_ERR);
	if (subject.pin_rsig)
		expect_event(&end->events, IB_EVENT_QP_FATAL);
}

static void query_returns_the_address(const void *unused)
{
	struct pair *pair = new_pair(NULL);
	struct subject toward = subject;
	const struct ib_global_route *got, *want = &toward.address.grh;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	struct end *end;

	toward.address.sl = 3;
	toward.address.grh.flow_label = 0x12345;
	toward.address.grh.traffic_class = 0x68;
	end = new_lone_end(&(struct pair_options){ .pd = pair->pd }, &toward,
			   pair->far.qp->qp_num, 0);
	check_ok(ib_query_qp(end->qp, &attr, IB_QP_AV, &init));
	got = &attr.ah_attr.grh;
	check_equal(attr.ah_attr.type, toward.address.type);
	check_equal(attr.ah_attr.port_num, subject.port);
	check_equal(attr.ah_attr.ah_flags, IB_AH_GRH);
	check_bytes("the GID", got->dgid.raw, want->dgid.raw, sizeof(got->dgid));
	check_equal(got->sgid_index, want->sgid_index);
	if (!subject.pin_rsig)
		return;
	check_equal(attr.ah_attr.sl, toward.address.sl);
	check_equal(got->flow_label, want->flow_label);
	check_equal(got->traffic_class, want->traffic_class);
	check(got->hop_limit, "the hop limit is 0");
}

void queue_cases(void)
{
	run_case(unsignalled_requests_are_silent, NULL, "unsignalled requests are silent");
	run_case(only_solicited_messages_notify, NULL, "only solicited messages notify");
	run_case(error_state_flushes_everything, NULL, "the error state flushes everything");
	run_case(drain_waits_for_everything, NULL, "ib_drain_qp() waits for everything");
	run_case(full_send_queue_refuses, NULL, "a full send queue refuses");
	run_case(full_receive_queue_refuses, NULL, "a full receive queue refuses");
	run_case(query_returns_the_address, NULL, "ib_query_qp() returns the address");
	run_case(cq_overflow_raises_an_event, NULL, "a CQ overflow raises an event");
}
