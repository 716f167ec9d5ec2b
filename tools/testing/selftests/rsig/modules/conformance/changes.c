// SPDX-License-Identifier: GPL-2.0
/* Changes to queues that are in use: draining a send queue, and resizing an SRQ. */
#include "groups.h"
#include "pair.h"

#define RECEIVES	200

static void expect_draining(struct end *end, bool draining)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	check_ok(ib_query_qp(end->qp, &attr, IB_QP_STATE, &init));
	check_equal(attr.qp_state, IB_QPS_SQD);
	check_equal(attr.sq_draining, draining);
}

static void sqd_finishes_only_what_has_begun(const void *unused)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_SQD, .en_sqd_async_notify = 1, .retry_cnt = 5,
	};
	struct ib_rdma_wr wr = request(IB_WR_SEND, NULL, 0, 0);
	struct pair *pair = new_pair(NULL);
	struct end *near = &pair->near;

	/* It begins, and finds no receive. */
	post(near, &wr.wr);
	expect_no_completion(&near->sends);
	check_ok(ib_modify_qp(near->qp, &attr, IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY));
	post(near, &wr.wr);
	expect_draining(near, true);
	check_equal(ib_modify_qp(near->qp, &attr, IB_QP_RETRY_CNT), -EINVAL);
	check_equal(near->events.seen, 0);

	post_receive(&pair->far, 0, NULL, 0);
	post_receive(&pair->far, 1, NULL, 0);
	expect_completion(&near->sends, IB_WC_SUCCESS);
	expect_event(&near->events, IB_EVENT_SQ_DRAINED);
	expect_draining(near, false);
	expect_no_completion(&near->sends);
	check_ok(ib_modify_qp(near->qp, &attr, IB_QP_RETRY_CNT));

	/* It still serves its peer. */
	post_receive(near, 0, NULL, 0);
	execute(&pair->far, &wr.wr);

	set_state(near, IB_QPS_RTS);
	expect_completion(&near->sends, IB_WC_SUCCESS);
	for (int id = 0; id < 2; id++)
		check_equal(expect_completion(&pair->far.receives, IB_WC_SUCCESS).wr_id, id);
}

static void srq_grows_and_keeps_its_order(const void *unused)
{
	struct ib_rdma_wr wr = request(IB_WR_SEND, NULL, 0, 0);
	struct ib_srq_attr attr = { .max_wr = RECEIVES - 1 };
	struct pair_options options = { .pd = new_pd() };
	struct ib_recv_wr extra = {};
	struct pair *pair;
	struct ib_srq *srq;

	check(subject.device->attrs.device_cap_flags & IB_DEVICE_SRQ_RESIZE, "it is not offered");
	options.far_srq = new_srq(options.pd, RECEIVES, 1)->srq;
	srq = options.far_srq;
	pair = new_pair(&options);
	for (int id = 0; id < RECEIVES; id++)
		post_shared_receive(srq, id, NULL, 0);
	check_equal(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR), -EINVAL);

	attr.max_wr = RECEIVES + 1;
	check_ok(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR));
	check_ok(ib_query_srq(srq, &attr));
	check_equal(attr.max_wr, RECEIVES + 1);
	post_shared_receive(srq, RECEIVES, NULL, 0);
	check_equal(ib_post_srq_recv(srq, &extra, NULL), -ENOMEM);
	for (int id = 0; id <= RECEIVES; id++) {
		execute(&pair->near, &wr.wr);
		check_equal(expect_completion(&pair->far.receives, IB_WC_SUCCESS).wr_id, id);
	}
}

void rsig_change_cases(void)
{
	run_case(sqd_finishes_only_what_has_begun, NULL, "SQD finishes only what has begun");
	run_case(srq_grows_and_keeps_its_order, NULL, "an SRQ grows, and keeps its order");
}
