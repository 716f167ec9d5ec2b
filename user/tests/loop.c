// SPDX-License-Identifier: GPL-2.0

#include <netinet/in.h>
#include <stdlib.h>

#include "test.h"

static struct ibv_ah_attr own_address(void)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 1 };

	for (;; attr.grh.sgid_index++) {
		expect_ok(ibv_query_gid(context, 1, attr.grh.sgid_index, &attr.grh.dgid));
		if (IN6_IS_ADDR_V4MAPPED(&attr.grh.dgid))
			return attr;
	}
}

struct ibv_ah *make_ah(void)
{
	struct ibv_ah_attr attr = own_address();
	struct ibv_ah *ah = ibv_create_ah(pd, &attr);

	expect(ah);
	return ah;
}

static struct ibv_mr *make_mr(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, calloc(1, BUFFER_SIZE), BUFFER_SIZE, ALL_RIGHTS);

	expect(mr);
	return mr;
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.port_num = 1, .qp_access_flags = ALL_RIGHTS, .qkey = QKEY,
		.ah_attr = own_address(), .path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num,
		.max_dest_rd_atomic = 4, .max_rd_atomic = 4, .min_rnr_timer = 12,
		.timeout = 18, .retry_cnt = 7, .rnr_retry = 7,
	};
	const int rc_masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};
	const int ud_masks[] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN };
	const int *mask = qp->qp_type == IBV_QPT_UD ? ud_masks : rc_masks;

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		expect_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | *mask++));
}

struct loop make_loop(enum ibv_qp_type type, uint32_t depth)
{
	struct loop loop = {
		.send_cq = ibv_create_cq(context, depth, NULL, NULL, 0),
		.recv_cq = ibv_create_cq(context, depth, NULL, NULL, 0),
		.near = make_mr(),
		.far = make_mr(),
	};
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = loop.send_cq,
		.recv_cq = loop.recv_cq,
		.cap = { depth, depth, 2, 2, 64 },
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	loop.qp = ibv_create_qp_ex(context, &attr);
	expect(loop.qp);
	loop.qpx = ibv_qp_to_qp_ex(loop.qp);
	loop.qpx->wr_flags = IBV_SEND_SIGNALED;
	connect_to_itself(loop.qp);
	return loop;
}

struct ibv_wc await(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		sched_yield();
	expect_equal(wc.status, status);
	return wc;
}

void expect_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	expect_equal(ibv_poll_cq(cq, 1, &wc), 0);
}
