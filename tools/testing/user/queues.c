// SPDX-License-Identifier: GPL-2.0
/* CQs, SRQs and send queues while they are in use. */

#include "ends.h"

#define SLOT	256

static void offer_slots(struct ibv_qp *qp, int first, int end)
{
	for (int i = first; i < end; i++)
		expect_ok(try_receive(qp, i, piece(far.mr, i * SLOT, SLOT)));
}

static void send_slots(struct ibv_qp *qp, int first, int end)
{
	for (int i = first; i < end; i++) {
		fill(near.mr->addr + i * SLOT, SLOT, i);
		post_send(qp, i, piece(near.mr, i * SLOT, SLOT));
	}
}

static void await_sends(int first, int end)
{
	for (int i = first; i < end; i++) {
		struct ibv_wc wc = next_wc(near.cq);

		expect_ok(wc.status);
		expect_equal(wc.wr_id, i);
	}
}

static void await_slots(int first, int end)
{
	for (int i = first; i < end; i++) {
		struct ibv_wc wc = next_wc(far.cq);

		expect_ok(wc.status);
		expect_equal(wc.wr_id, i);
		expect_equal(wc.byte_len, SLOT);
		expect(is_filled(far.mr->addr + i * SLOT, SLOT, i));
	}
}

static void cq_is_resized_while_messages_arrive(void)
{
	const int rounds = 9, sent = 24, polled = 16;
	struct pair pair = add_pair(IBV_QPT_RC);

	for (int i = 0; i < rounds; i++) {
		offer_slots(pair.far, i * sent, (i + 1) * sent);
		send_slots(pair.near, i * sent, (i + 1) * sent);
		expect_ok(ibv_resize_cq(far.cq, 128 << i % 3));
		expect_equal(far.cq->cqe, 128 << i % 3);
		await_sends(i * sent, (i + 1) * sent);
		await_slots(i * polled, (i + 1) * polled);
	}
	expect_equal(ibv_resize_cq(far.cq, 64), EINVAL);
	await_slots(rounds * polled, rounds * sent);
	expect(stays_empty(far.cq));
}

static void cq_overflow_fails_only_its_qp(void)
{
	struct pair pair, other = add_pair(IBV_QPT_RC);
	struct ibv_async_event event;

	far.cq = ibv_create_cq(far.context, 4, NULL, NULL, 0);
	near.cq = ibv_create_cq(near.context, 8, NULL, NULL, 0);
	expect(far.cq && near.cq);
	pair = add_pair(IBV_QPT_RC);
	offer_slots(pair.far, 0, 5);
	send_slots(pair.near, 0, 4);
	await_sends(0, 4);
	expect(!has_event(far.context, &event, 0));

	send_slots(pair.near, 4, 5);
	event = next_event(far.context);
	expect(event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == far.cq);
	event = next_event(far.context);
	expect(event.event_type == IBV_EVENT_QP_FATAL && event.element.qp == pair.far);
	expect_equal(attributes_of(pair.far).qp_state, IBV_QPS_ERR);
	await_slots(0, 4);
	expect(stays_empty(far.cq));
	expect_working(other);
}

static int resize_srq(uint32_t depth)
{
	return ibv_modify_srq(far.srq, &(struct ibv_srq_attr){ .max_wr = depth }, IBV_SRQ_MAX_WR);
}

/* It grows with its receives wrapped around, and more than one step of the move takes. */
static void srq_grows_while_it_is_in_use(void)
{
	struct ibv_srq_attr attr;
	struct pair pair;

	far.srq = add_srq(&far, 100);
	pair = add_pair(IBV_QPT_RC);
	offer_slots(pair.far, 0, 100);
	send_slots(pair.near, 0, 30);
	await_sends(0, 30);
	offer_slots(pair.far, 100, 130);
	expect_equal(try_receive(pair.far, 0, piece(far.mr, 0, SLOT)), ENOMEM);
	expect_equal(resize_srq(99), EINVAL);

	send_slots(pair.near, 30, 50);
	expect_ok(resize_srq(200));
	expect_ok(ibv_query_srq(far.srq, &attr));
	expect_equal(attr.max_wr, 200);
	await_sends(30, 50);
	offer_slots(pair.far, 130, 250);
	expect_equal(try_receive(pair.far, 0, piece(far.mr, 0, SLOT)), ENOMEM);
	for (int i = 50; i < 250; i += 100) {
		send_slots(pair.near, i, i + 100);
		await_sends(i, i + 100);
	}
	await_slots(0, 250);
}

static void srq_limit_gives_one_event(void)
{
	struct ibv_srq_attr attr = { .srq_limit = 9 };
	struct ibv_async_event event;
	struct pair pair;

	far.srq = add_srq(&far, 8);
	pair = add_pair(IBV_QPT_RC);
	offer_slots(pair.far, 0, 8);
	expect_equal(ibv_modify_srq(far.srq, &attr, IBV_SRQ_LIMIT), EINVAL);
	attr.srq_limit = 5;
	expect_ok(ibv_modify_srq(far.srq, &attr, IBV_SRQ_LIMIT));
	expect_ok(resize_srq(16));
	send_slots(pair.near, 0, 3);
	await_slots(0, 3);
	expect(!has_event(far.context, &event, 0));

	send_slots(pair.near, 3, 4);
	event = next_event(far.context);
	expect(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == far.srq);
	expect_ok(ibv_query_srq(far.srq, &attr));
	expect_equal(attr.srq_limit, 0);
	send_slots(pair.near, 4, 8);
	await_slots(3, 8);
	expect(!has_event(far.context, &event, 0));
}

/* The first send has begun, and waits for a receive. */
static void sqd_finishes_only_what_has_begun(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct pair pair = add_pair(IBV_QPT_RC);
	struct ibv_async_event event;

	send_slots(pair.near, 0, 1);
	expect(stays_empty(near.cq));
	expect_ok(ibv_modify_qp(pair.near, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	send_slots(pair.near, 1, 2);
	expect(!has_event(near.context, &event, 50));
	expect(attributes_of(pair.near).sq_draining);

	offer_slots(pair.far, 0, 2);
	event = next_event(near.context);
	expect(event.event_type == IBV_EVENT_SQ_DRAINED && event.element.qp == pair.near);
	await_sends(0, 1);
	await_slots(0, 1);
	expect(stays_empty(far.cq) && !attributes_of(pair.near).sq_draining);
	/* It still answers. */
	expect_ok(run_rdma(pair.far, IBV_WR_RDMA_READ, piece(far.mr, PAGE, SLOT),
			   near.mr->rkey, address(near.mr, 0)));

	expect_ok(move_to(pair.near, IBV_QPS_RTS));
	await_sends(1, 2);
	await_slots(1, 2);
	expect_ok(move_to(pair.near, IBV_QPS_SQD));
	expect(!has_event(near.context, &event, 50));
}

/* With no receives yet, each message is sent again after its buffer has changed. */
static void inline_data_is_copied_by_the_post(void)
{
	const uint32_t lengths[] = { 1, 7, 8, 0, 9, 255, INLINE_BYTES };
	struct pair pair = add_pair(IBV_QPT_RC);
	char bytes[INLINE_BYTES + 1];
	struct ibv_sge sge = { .addr = (uintptr_t)bytes };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE, .sg_list = &sge, .num_sge = 1,
	};

	for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
		fill(bytes, sizeof(bytes), i);
		sge.length = lengths[i];
		post(pair.near, wr);
	}
	memset(bytes, 0, sizeof(bytes));
	sge.length = sizeof(bytes);
	expect_equal(ibv_post_send(pair.near, &wr, &bad), EINVAL);
	expect(stays_empty(near.cq));

	for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
		expect_ok(try_receive(pair.far, i, piece(far.mr, i * PAGE, PAGE)));
		expect_equal(next_wc(far.cq).byte_len, lengths[i]);
		expect(is_filled(far.mr->addr + i * PAGE, lengths[i], i));
		expect(is_zero(far.mr->addr + i * PAGE + lengths[i], 8));
		expect_ok(next_wc(near.cq).status);
	}
}

static void qp_from_a_range_has_what_it_reports(void)
{
	const struct ibv_qp_cap least = { 1, 1, 1, 1, 0 };
	struct ibv_qp_init_attr_ex init = {
		.send_cq = near.cq, .recv_cq = near.cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.cap = { 4, UINT32_MAX, UINT32_MAX, 1, UINT32_MAX },
		.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = near.pd,
	};
	struct pair pair = {
		rsigdv_create_qp_range(near.context, &init, NULL, &least), add_qp(&far, IBV_QPT_RC)
	};
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND };
	struct ibv_device_attr device;
	struct ibv_qp_cap cap;

	expect(pair.near);
	expect_ok(ibv_query_device(near.context, &device));
	cap = attributes_of(pair.near).cap;
	expect_ok(memcmp(&cap, &init.cap, sizeof(cap)));
	expect_equal(cap.max_recv_wr, device.max_qp_wr);
	expect_equal(cap.max_send_sge, device.max_sge);
	expect_equal(cap.max_inline_data, INLINE_BYTES);

	connect_pair(pair);
	wr.sg_list = calloc(cap.max_send_sge + 1, sizeof(*wr.sg_list));
	fill(near.mr->addr, BUFFER_SIZE, 1);
	for (wr.num_sge = 0; wr.num_sge <= device.max_sge; wr.num_sge++)
		wr.sg_list[wr.num_sge] = piece(near.mr, wr.num_sge * 33, 33);
	expect_equal(ibv_post_send(pair.near, &wr, &bad), EINVAL);
	wr.num_sge--;
	expect_ok(try_receive(pair.far, 0, piece(far.mr, 0, BUFFER_SIZE)));
	expect_ok(run(pair.near, wr));
	expect_equal(next_wc(far.cq).byte_len, wr.num_sge * 33);
	expect(is_filled(far.mr->addr, wr.num_sge * 33, 1));
}

/* Both sides write to all pages after the fork, so neither may keep the other's. */
static void fork_leaves_the_parent_its_memory(void)
{
	const int count = 64;
	struct pair pair = add_pair(IBV_QPT_RC);

	for (int first = 0; first < 4 * count; first += count) {
		pid_t child;

		send_slots(pair.near, first, first + count);
		offer_slots(pair.far, first, first + count / 2);
		child = fork();
		if (!child) {
			memset(near.mr->addr, 0xff, BUFFER_SIZE);
			memset(far.mr->addr, 0xff, BUFFER_SIZE);
			_exit(0);
		}
		memset(far.mr->addr + (first + count / 2) * SLOT, 0, count / 2 * SLOT);
		offer_slots(pair.far, first + count / 2, first + count);
		expect_success_of(child);
		await_sends(first, first + count);
		await_slots(first, first + count);
	}
}

const struct test_case queue_cases[] = {
	CASE("queues", cq_is_resized_while_messages_arrive),
	CASE("queues", cq_overflow_fails_only_its_qp),
	CASE("queues", srq_grows_while_it_is_in_use),
	CASE("queues", srq_limit_gives_one_event),
	CASE("queues", sqd_finishes_only_what_has_begun),
	CASE("queues", inline_data_is_copied_by_the_post),
	CASE("queues", qp_from_a_range_has_what_it_reports),
	CASE("queues", fork_leaves_the_parent_its_memory),
	{}
};
