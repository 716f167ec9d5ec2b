// SPDX-License-Identifier: GPL-2.0
/* The near end is a target, which posts each transfer together with its "good" response. */

#include "keyed.h"
#include "raw.h"

#define PIPELINING	RSIGDV_QP_CREATE_SIG_PIPELINING
#define STRIDE		(BLOCK + 16)
#define ROUNDS		24

/* A response's immediate data is its wr_id. Those differ only in their upper half. */
enum { CONFIGURATION, TRANSFER, GOOD, BAD };
#define ID(request)	((uint64_t)(request) << 32 | 7)

static void add_response(int response)
{
	near_keyed.qpx->wr_id = ID(response);
	near_keyed.qpx->wr_flags = IBV_SEND_FENCE;
	ibv_wr_send_imm(near_keyed.qpx, response);
	ibv_wr_set_sge_list(near_keyed.qpx, 0, NULL);
}

static void expect_done(int request)
{
	struct ibv_wc wc = next_wc(near.cq);

	expect_ok(wc.status);
	expect_equal(wc.wr_id, ID(request));
}

/* Returns when the transfer has completed. */
static void post_io(uint32_t direction, bool is_bad)
{
	uint8_t *source = (direction == OUTGOING ? near.mr : far.mr)->addr, data[BLOCKS * BLOCK];
	struct ibv_qp_ex *qpx = near_keyed.qpx;
	size_t length;

	fill(data, sizeof(data), 1);
	length = make_image(&nvme_64, source, data, sizeof(data), 0);
	source[VICTIM * STRIDE] ^= is_bad;
	expect_ok(try_receive(far_keyed.qp, 0, piece(far.mr, 0, 8)));

	ibv_wr_start(qpx);
	qpx->wr_id = ID(CONFIGURATION);
	qpx->wr_flags = 0;
	add_configuration(&near_keyed,
			  make_plan(&nvme_64, &nvme_64, direction, piece(near.mr, 0, length)));
	qpx->wr_id = ID(TRANSFER);
	if (direction == OUTGOING)
		ibv_wr_rdma_write(qpx, far.mr->rkey, address(far.mr, 0));
	else
		ibv_wr_rdma_read(qpx, far.mr->rkey, address(far.mr, 0));
	ibv_wr_set_sge(qpx, near_keyed.key->lkey, 0, length);
	add_response(GOOD);
	expect_ok(ibv_wr_complete(qpx));
	expect_done(CONFIGURATION);
	expect_done(TRANSFER);
}

static void expect_stopped(void)
{
	struct ibv_async_event event = next_event(near.context);

	expect_equal(event.event_type, IBV_EVENT_SQ_DRAINED);
	expect(event.element.qp == near_keyed.qp);
	expect_equal(attributes_of(near_keyed.qp).qp_state, IBV_QPS_SQD);
	expect_equal(expect_check(&near_keyed, RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD).offset,
		     VICTIM * STRIDE);
}

static void expect_response(int response)
{
	struct ibv_wc wc;

	expect_done(response);
	wc = next_wc(far.cq);
	expect_ok(wc.status);
	expect_equal(wc.imm_data, response);
}

static int cancel(int request)
{
	return rsigdv_qp_cancel_posted_send_wrs(near_keyed.dv, ID(request));
}

static void peer_gets_no_good_response_for_a_bad_block(void)
{
	struct ibv_async_event event;

	set_up_keyed(PIPELINING, 0);
	for (int round = 0; round < ROUNDS; round++) {
		bool is_bad = round % 3;

		post_io(round % 2 ? OUTGOING : INCOMING, is_bad);
		if (!is_bad) {
			expect_response(GOOD);
			expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
			continue;
		}
		expect_stopped();
		expect_equal(cancel(GOOD), 1);
		expect_ok(move_to(near_keyed.qp, IBV_QPS_RTS));
		expect_done(GOOD);
		ibv_wr_start(near_keyed.qpx);
		add_response(BAD);
		expect_ok(ibv_wr_complete(near_keyed.qpx));
		expect_response(BAD);
	}
	expect(stays_empty(far.cq) && !has_event(near.context, &event, 0));
}

static void cancelling_counts_what_has_not_started(void)
{
	set_up_keyed(PIPELINING, 0);
	expect_equal(cancel(GOOD), -EINVAL);
	post_io(INCOMING, true);
	expect_stopped();
	ibv_wr_start(near_keyed.qpx);
	add_response(GOOD);
	add_response(BAD);
	expect_ok(ibv_wr_complete(near_keyed.qpx));
	expect(stays_empty(near.cq) && stays_empty(far.cq));

	expect_equal(cancel(TRANSFER), 0);
	expect_equal(cancel(GOOD), 2);
	expect_ok(move_to(near_keyed.qp, IBV_QPS_RTS));
	expect_done(GOOD);
	expect_done(GOOD);
	expect_response(BAD);
}

static void cancelled_requests_are_flushed(void)
{
	set_up_keyed(PIPELINING, 0);
	post_io(OUTGOING, true);
	expect_stopped();
	expect_equal(cancel(GOOD), 1);
	expect_ok(move_to(near_keyed.qp, IBV_QPS_ERR));
	expect_equal(next_wc(near.cq).status, IBV_WC_WR_FLUSH_ERR);
	expect_equal(cancel(GOOD), -EINVAL);
}

/* It would never run, so the key must not wait for it, nor hold its MR for ever. */
static void cancelled_configuration_frees_its_key(void)
{
	struct plan *plan = make_plan(NULL, &t10, OUTGOING, piece(near.mr, 0, BLOCK));

	set_up_keyed(PIPELINING, 0);
	post_io(OUTGOING, true);
	expect_stopped();
	ibv_wr_start(near_keyed.qpx);
	near_keyed.qpx->wr_id = ID(GOOD);
	add_configuration(&near_keyed, plan);
	expect_ok(ibv_wr_complete(near_keyed.qpx));
	expect_equal(cancel(GOOD), 2);
	expect_ok(move_to(near_keyed.qp, IBV_QPS_RTS));
	expect_done(GOOD);
	expect_done(GOOD);

	expect_ok(configure(&near_keyed, plan));
	move(OUTGOING, WIRE_BLOCK);
	expect_ok(run_invalidation(near_keyed.qp, near_keyed.key->lkey));
	expect_ok(ibv_dereg_mr(near.mr));
}

static void other_qps_go_on(void)
{
	set_up_keyed(0, 0);
	post_io(INCOMING, true);
	expect_response(GOOD);
	expect_check(&near_keyed, RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD);
	expect_ok(move_to(near_keyed.qp, IBV_QPS_SQD));
	expect_equal(cancel(GOOD), -EINVAL);
	expect_refusal(try_keyed_qp(&near, IBV_QPT_UC, PIPELINING), EOPNOTSUPP);
	expect_refusal(try_keyed_qp(&near, IBV_QPT_RC, PIPELINING << 1), EOPNOTSUPP);
}

static int call(uint16_t method, const struct raw_attr *attrs, size_t count)
{
	return raw_method(near.context, UVERBS_OBJECT_QP, method, attrs, count);
}

static void methods_refuse_bad_arguments(void)
{
	const uint16_t enable = RSIG_IB_METHOD_ENABLE_PIPELINING;
	const uint16_t drop = RSIG_IB_METHOD_CANCEL_SENDS;
	uint32_t cancelled = 0;
	struct raw_attr attrs[] = {
		{ RSIG_IB_ATTR_PIPELINING_HANDLE, 0, 0 },
		{ RSIG_IB_ATTR_PIPELINING_WR_ID, sizeof(uint64_t), ID(GOOD) },
		{ RSIG_IB_ATTR_PIPELINING_CANCELLED, sizeof(cancelled), (uintptr_t)&cancelled },
	};
	const uint32_t wrong[] = {
		add_qp(&near, IBV_QPT_UC)->handle, add_qp(&near, IBV_QPT_UD)->handle,
		near.cq->handle,
	};

	for (size_t i = 0; i < ARRAY_LENGTH(wrong); i++) {
		attrs[0].data = wrong[i];
		expect_equal(call(enable, attrs, 1), EINVAL);
		expect_equal(call(drop, attrs, 3), EINVAL);
	}
	attrs[0].data = 1000;
	expect_equal(call(enable, attrs, 1), ENOENT);
	expect_equal(call(enable, attrs, 0), EINVAL);

	set_up_keyed(PIPELINING, 0);
	post_io(OUTGOING, true);
	expect_stopped();
	attrs[0].data = near_keyed.qp->handle;
	expect_equal(call(drop, attrs, 1), EINVAL);
	expect_equal(call(drop, attrs, 2), EINVAL);
	attrs[1].len--;
	expect_equal(call(drop, attrs, 3), EINVAL);
	attrs[1].len++;
	expect_ok(call(drop, attrs, 3));
	expect_equal(cancelled, 1);
	attrs[2].data = -PAGE;
	expect_equal(call(drop, attrs, 3), EFAULT);
}

const struct test_case pipelining_cases[] = {
	CASE("pipelining", peer_gets_no_good_response_for_a_bad_block),
	CASE("pipelining", cancelling_counts_what_has_not_started),
	CASE("pipelining", cancelled_requests_are_flushed),
	CASE("pipelining", cancelled_configuration_frees_its_key),
	CASE("pipelining", other_qps_go_on),
	CASE("pipelining", methods_refuse_bad_arguments),
	{}
};
