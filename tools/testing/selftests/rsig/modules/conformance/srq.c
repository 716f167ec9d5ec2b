// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues, and their two events. */
#include "buffer.h"
#include "groups.h"

#define QPS	4
#define DEPTH	8
/* More packets than a QP of rsig handles in one go, at an MTU of 256. */
#define LENGTH	SZ_64K

/* The far ends of all pairs share the SRQ. */
struct fixture {
	struct ib_pd	*pd;
	struct shared	*shared;
	struct pair	*pairs[QPS];
};

static struct fixture new_fixture(int pairs)
{
	struct fixture f = { .pd = new_pd() };
	struct pair_options options = { .pd = f.pd, .mtu = IB_MTU_256 };

	f.shared = new_srq(f.pd, DEPTH, MAX_SGES);
	options.far_srq = f.shared->srq;
	for (int i = 0; i < pairs; i++)
		f.pairs[i] = new_pair(&options);
	return f;
}

static void fill(struct fixture *f, int count)
{
	for (int id = 0; id < count; id++)
		post_receive(&f->pairs[0]->far, id, NULL, 0);
}

static void take(struct pair *pair, u64 id)
{
	struct ib_rdma_wr wr = request(IB_WR_SEND, NULL, 0, 0);
	struct ib_wc wc;

	execute(&pair->near, &wr.wr);
	wc = expect_completion(&pair->far.receives, IB_WC_SUCCESS);
	check_equal(wc.wr_id, id);
	check(wc.qp == pair->far.qp, "the receive names another QP");
}

static int set_limit(struct ib_srq *srq, u32 limit)
{
	return ib_modify_srq(srq, &(struct ib_srq_attr){ .srq_limit = limit }, IB_SRQ_LIMIT);
}

static struct ib_srq_attr query(struct ib_srq *srq)
{
	struct ib_srq_attr attr;

	check_ok(ib_query_srq(srq, &attr));
	return attr;
}

static void expect_no_event(struct events *events)
{
	wait_event_timeout(events->wait, READ_ONCE(events->seen), HZ / 20);
	check_equal(events->seen, 0);
}

static void expect_just(struct events *events, enum ib_event_type type)
{
	expect_event(events, type);
	check_equal(xchg(&events->seen, 0), BIT(type));
}

static void qps_take_receives_in_order(const void *unused)
{
	struct fixture f = new_fixture(QPS);

	for (int round = 0; round < 3; round++) {
		fill(&f, DEPTH - 1);
		for (int id = 0; id < DEPTH - 1; id++)
			take(f.pairs[random_below(QPS)], id);
	}
}

static void overlapping_messages_stay_apart(const void *unused)
{
	struct fixture f = new_fixture(QPS);
	struct buffer *sources[QPS], *targets[QPS];
	unsigned long taken = 0;
	const u8 *sent[QPS];

	for (int i = 0; i < QPS; i++) {
		struct buffer *target = new_poisoned_buffer(f.pd, LENGTH);
		struct ib_sge sges[MAX_SGES] = {
			buffer_sge(target, 0, 1 + i),
			buffer_sge(target, 1 + i, 5000),
			buffer_sge(target, 5001 + i, LENGTH - 5001 - i),
		};

		targets[i] = target;
		sources[i] = new_random_buffer(f.pd, LENGTH, &sent[i]);
		post_receive(&f.pairs[0]->far, i, sges, MAX_SGES);
	}
	for (int i = 0; i < QPS; i++) {
		struct ib_sge sge = buffer_sge(sources[i], 0, LENGTH - i);
		struct ib_rdma_wr wr = request(IB_WR_SEND, &sge, 0, 0);

		post(&f.pairs[i]->near, &wr.wr);
	}
	for (int i = 0; i < QPS; i++) {
		struct ib_wc wc = expect_completion(&f.pairs[i]->far.receives, IB_WC_SUCCESS);

		check(wc.wr_id < QPS && !__test_and_set_bit(wc.wr_id, &taken),
		      "receive %llu is unknown, or was taken twice", wc.wr_id);
		check_equal(wc.byte_len, LENGTH - i);
		expect_only(targets[wc.wr_id], 0, sent[i], LENGTH - i);
	}
}

static void limit_fires_once(const void *unused)
{
	struct fixture f = new_fixture(2);
	struct events *events = &f.shared->events;
	struct ib_srq *srq = f.shared->srq;

	fill(&f, 7);
	check_ok(set_limit(srq, 5));
	check_equal(query(srq).srq_limit, 5);
	take(f.pairs[0], 0);
	take(f.pairs[1], 1);
	doing("as many left as the limit");
	expect_no_event(events);
	take(f.pairs[0], 2);
	expect_just(events, IB_EVENT_SRQ_LIMIT_REACHED);
	check_equal(query(srq).srq_limit, 0);

	doing("a limit that has fired");
	take(f.pairs[1], 3);
	expect_no_event(events);

	doing("a limit that is withdrawn");
	check_ok(set_limit(srq, 3));
	check_ok(set_limit(srq, 0));
	take(f.pairs[1], 4);
	expect_no_event(events);

	doing("a limit of 1");
	check_ok(set_limit(srq, 1));
	take(f.pairs[0], 5);
	expect_no_event(events);
	take(f.pairs[1], 6);
	expect_just(events, IB_EVENT_SRQ_LIMIT_REACHED);
}

static void failed_qp_leaves_the_receives(const void *unused)
{
	struct fixture f = new_fixture(2);
	struct pair *failed = f.pairs[0];

	fill(&f, 2);
	set_state(&failed->near, IB_QPS_ERR);
	set_state(&failed->far, IB_QPS_ERR);
	expect_just(&failed->far.events, IB_EVENT_QP_LAST_WQE_REACHED);
	expect_no_completion(&failed->far.receives);
	doing("QPs without an SRQ, or in good order");
	check_equal(failed->near.events.seen | f.pairs[1]->far.events.seen, 0);
	take(f.pairs[1], 0);

	doing("the failed QP after a reset");
	set_state(&failed->near, IB_QPS_RESET);
	set_state(&failed->far, IB_QPS_RESET);
	connect_pair(failed);
	take(failed, 1);
	failed->far.events.seen = 0;
	set_state(&failed->far, IB_QPS_ERR);
	expect_just(&failed->far.events, IB_EVENT_QP_LAST_WQE_REACHED);
}

static void drain_ends_with_the_last_wqe(const void *unused)
{
	struct pair_options options = { .pd = new_pd(), .near_cq = new_polled_cq(DEPTH) };
	struct end *end;

	options.near_srq = new_srq(options.pd, DEPTH, 1)->srq;
	end = &new_pair(&options)->near;
	ib_drain_qp(end->qp);
	expect_event(&end->events, IB_EVENT_QP_LAST_WQE_REACHED);
}

void srq_cases(void)
{
	run_case(qps_take_receives_in_order, NULL, "QPs take the receives in order");
	run_case(overlapping_messages_stay_apart, NULL, "overlapping messages stay apart");
	run_case(limit_fires_once, NULL, "the limit fires once");
	run_case(failed_qp_leaves_the_receives, NULL, "a failed QP leaves the receives");
	run_case(drain_ends_with_the_last_wqe, NULL, "ib_drain_qp() ends with the last WQE");
}

/* Leaves the far end in the middle of a SEND, whose second SGE has a bad key. */
static void begin_a_message(struct fixture *f, struct pair *pair, u64 id)
{
	struct buffer *buffer = new_poisoned_buffer(f->pd, SZ_4K);
	struct ib_sge sges[] = { buffer_sge(buffer, 0, SZ_1K), buffer_sge(buffer, 0, 1) };
	struct ib_sge target = buffer_sge(buffer, SZ_2K, SZ_2K);
	struct ib_rdma_wr wr = request(IB_WR_SEND, sges, 0, 0);

	sges[1].lkey = ib_inc_rkey(sges[1].lkey);
	wr.wr.num_sge = ARRAY_SIZE(sges);
	post_receive(&pair->far, id, &target, 1);
	check_ok(set_limit(f->shared->srq, 1));
	post(&pair->near, &wr.wr);
	expect_completion(&pair->near.sends, IB_WC_LOC_PROT_ERR);
	expect_just(&f->shared->events, IB_EVENT_SRQ_LIMIT_REACHED);
}

static void held_receive_is_flushed_first(const void *unused)
{
	struct fixture f = new_fixture(2);
	struct end *holder = &f.pairs[0]->far;
	struct ib_wc wc;

	begin_a_message(&f, f.pairs[0], 77);
	fill(&f, 2);
	take(f.pairs[1], 0);

	set_state(holder, IB_QPS_ERR);
	expect_just(&holder->events, IB_EVENT_QP_LAST_WQE_REACHED);
	check_equal(ib_poll_cq(holder->receives.cq, 1, &wc), 1);
	check_equal(wc.status, IB_WC_WR_FLUSH_ERR);
	check_equal(wc.wr_id, 77);
	take(f.pairs[1], 1);

	doing("a QP that is in the error state already");
	set_state(holder, IB_QPS_ERR);
	expect_no_event(&holder->events);
}

static void reset_loses_the_held_receive(const void *unused)
{
	struct fixture f = new_fixture(1);
	struct pair *pair = f.pairs[0];

	begin_a_message(&f, pair, 77);
	set_state(&pair->near, IB_QPS_RESET);
	set_state(&pair->far, IB_QPS_RESET);
	connect_pair(pair);
	fill(&f, 1);
	take(pair, 0);
}

static void only_a_message_fires_the_limit(const void *unused)
{
	struct fixture f = new_fixture(1);

	fill(&f, 2);
	check_ok(set_limit(f.shared->srq, DEPTH));
	expect_no_event(&f.shared->events);
	take(f.pairs[0], 0);
	expect_just(&f.shared->events, IB_EVENT_SRQ_LIMIT_REACHED);
}

static void keys_belong_to_the_srqs_pd(const void *unused)
{
	struct fixture f = new_fixture(0);
	struct pair *pair = new_pair(&(struct pair_options){ .far_srq = f.shared->srq });
	struct buffer *good = new_poisoned_buffer(f.pd, 8), *bad = new_poisoned_buffer(pair->pd, 8);
	struct ib_sge targets[] = { buffer_sge(good, 0, 8), buffer_sge(bad, 0, 8) };
	const u8 *sent;
	struct ib_sge source = buffer_sge(new_random_buffer(pair->pd, 8, &sent), 0, 8);
	struct ib_rdma_wr wr = request(IB_WR_SEND, &source, 0, 0);

	post_receive(&pair->far, 0, &targets[0], 1);
	post_receive(&pair->far, 1, &targets[1], 1);
	execute(&pair->near, &wr.wr);
	expect_completion(&pair->far.receives, IB_WC_SUCCESS);
	expect_only(good, 0, sent, 8);
	post(&pair->near, &wr.wr);
	expect_completion(&pair->far.receives, IB_WC_LOC_PROT_ERR);
	expect_only(bad, 0, NULL, 0);
}

static void qp_has_no_receive_queue(const void *unused)
{
	struct fixture f = new_fixture(1);
	struct end *end = &f.pairs[0]->far;
	const struct ib_recv_wr *bad = NULL;
	struct ib_qp_init_attr init;
	struct ib_recv_wr wr = {};
	struct ib_qp_attr attr;

	check_equal(end->cap.max_recv_wr | end->cap.max_recv_sge, 0);
	check_ok(ib_query_qp(end->qp, &attr, IB_QP_CAP, &init));
	check(init.srq == f.shared->srq, "the QP reports another SRQ");
	check_equal(attr.cap.max_recv_wr | attr.cap.max_recv_sge, 0);
	check_equal(ib_post_recv(end->qp, &wr, &bad), -EINVAL);
	check(bad == &wr, "bad_wr is not the receive");

	init.srq = case_zalloc(sizeof(*init.srq));
	init.srq->device = case_zalloc(sizeof(*init.srq->device));
	check_equal(PTR_ERR_OR_ZERO(ib_create_qp(f.pd, &init)), -EINVAL);

	init.srq = f.shared->srq;
	init.qp_type = IB_QPT_GSI;
	init.port_num = subject.port;
	check_equal(PTR_ERR_OR_ZERO(ib_create_qp(f.pd, &init)), -EOPNOTSUPP);
}

static void bad_changes_are_refused(const void *unused)
{
	struct ib_srq *srq = new_fixture(0).shared->srq;
	struct ib_srq_attr attr = { .max_wr = 2 * DEPTH, .srq_limit = 2 * DEPTH + 1 };

	check_ok(set_limit(srq, DEPTH));
	check_equal(set_limit(srq, DEPTH + 1), -EINVAL);
	check_equal(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR | IB_SRQ_LIMIT), -EINVAL);
	attr.max_wr = subject.device->attrs.max_srq_wr + 1;
	check_equal(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR), -EINVAL);
	check_ok(ib_modify_srq(srq, &attr, 0));
	attr = query(srq);
	check_equal(attr.max_wr, DEPTH);
	check_equal(attr.max_sge, MAX_SGES);
	check_equal(attr.srq_limit, DEPTH);
}

void rsig_srq_cases(void)
{
	run_case(held_receive_is_flushed_first, NULL, "a held receive is flushed before the event");
	run_case(reset_loses_the_held_receive, NULL, "RESET loses a held receive");
	run_case(only_a_message_fires_the_limit, NULL, "only a message fires the limit");
	run_case(keys_belong_to_the_srqs_pd, NULL, "keys belong to the SRQ's PD");
	run_case(qp_has_no_receive_queue, NULL,
		 "its QP is of its device, not QP 1, and has no receive queue");
	run_case(bad_changes_are_refused, NULL, "bad changes are refused");
}
