// SPDX-License-Identifier: GPL-2.0

#include "traffic.h"

#define RING_ENTRIES	1024
#define BLOCKS		8
#define LENGTH		(BLOCKS * BLOCK)

/* Polls at least @count completions. Arming is the call that notices a device's removal. */
static bool drain(struct raw_cq *cq, uint32_t count, struct raw_cq *other)
{
	uint32_t next = cq->ring->consumer;

	while (produced(cq) - next < count) {
		if (ibv_req_notify_cq(&cq->cq, 0) || ibv_req_notify_cq(&other->cq, 0))
			return false;
		usleep(1000);
	}
	for (; next != produced(cq); next++)
		if (cq->ring->cqes[next % RING_ENTRIES].status != IBV_WC_SUCCESS)
			return false;
	__atomic_store_n(&cq->ring->consumer, next, __ATOMIC_RELEASE);
	return true;
}

static void open_far_memory(struct traffic *traffic)
{
	struct rsigdv_mr_counter_init_attr init = {
		.cq = far.cq, .flags = RSIGDV_MR_COUNT_READS | RSIGDV_MR_COUNT_WRITES,
	};
	const struct rsigdv_mr_counts never = { .operations = UINT64_MAX };
	struct batch batch = {};

	traffic->window = add_window(&far, IBV_MW_TYPE_2);
	traffic->far_key = add_key(&far);
	append_send(&batch, RSIG_IB_WR_BIND_MW)->bind = (struct rsig_ib_bind){
		address(far.mr, 0), BUFFER_SIZE, traffic->window->rkey, far.mr->lkey,
		REMOTE_RIGHTS, 0
	};
	append_configure(&batch, traffic->far_key->lkey, KEY_RIGHTS, piece(far.mr, 0, LENGTH));
	expect_ok(post_batch(traffic->rc.far, &batch));
	expect(drain(traffic->far_cq, batch.count, traffic->near_cq));

	traffic->counter = rsigdv_create_mr_counter(far.context, &init);
	expect(traffic->counter);
	expect_ok(rsigdv_bind_mkey_counter(traffic->counter, traffic->far_key));
	expect_ok(rsigdv_bind_mr_counter(traffic->counter, far.mr));
	expect_ok(rsigdv_arm_mr_counter(traffic->counter, &never, 0));
}

struct traffic start_traffic(void)
{
	struct traffic traffic = {
		.near_cq = add_raw_cq(near.context, RING_ENTRIES),
		.far_cq = add_raw_cq(far.context, RING_ENTRIES),
		.group = gid_of("::ffff:233.252.0.1"),
		.near_key = add_key(&near),
	};

	near.cq = &traffic.near_cq->cq;
	far.cq = &traffic.far_cq->cq;
	traffic.ud = (struct pair){ add_qp(&near, IBV_QPT_UD), add_qp(&far, IBV_QPT_UD) };
	traffic.ah = add_ah(&near, traffic.group);
	expect_ok(ibv_attach_mcast(traffic.ud.far, &traffic.group, 0));
	traffic.uc = add_pair(IBV_QPT_UC);
	far.srq = add_srq(&far, DEPTH);
	traffic.rc = add_pair(IBV_QPT_RC);
	open_far_memory(&traffic);
	return traffic;
}

/* A datagram may be lost, and leave its receive. */
static bool offer(struct ibv_qp *qp)
{
	int err = try_receive(qp, 0, piece(far.mr, 2 * LENGTH, LENGTH));

	return !err || err == ENOMEM;
}

static bool post_reliable(const struct traffic *traffic)
{
	struct ibv_sge data = piece(near.mr, 0, LENGTH), landing = piece(near.mr, LENGTH, LENGTH);
	struct ibv_sge wire = { 0, BLOCKS * WIRE_BLOCK, traffic->near_key->lkey };
	uint32_t window = traffic->window->rkey;
	uint64_t remote = address(far.mr, LENGTH);
	struct batch batch = {};

	append_configure(&batch, wire.lkey, 0, data);
	append_rdma(&batch, RSIG_IB_WR_RDMA_WRITE, wire, traffic->far_key->rkey, 0);
	append_rdma(&batch, RSIG_IB_WR_RDMA_WRITE, data, window, remote);
	append_rdma(&batch, RSIG_IB_WR_RDMA_READ, landing, far.mr->rkey, remote);
	landing.length = 8;
	append_rdma(&batch, RSIG_IB_WR_ATOMIC_FETCH_AND_ADD, landing, window, remote);
	append_rdma(&batch, RSIG_IB_WR_SEND, data, 0, 0);
	append_send(&batch, RSIG_IB_WR_LOCAL_INV)->message.invalidate_rkey = wire.lkey;
	return offer(traffic->rc.far) && !post_batch(traffic->rc.near, &batch);
}

static bool post_unreliable(const struct traffic *traffic, struct ibv_qp *qp)
{
	struct batch batch = { .ah = traffic->ah };
	struct rsig_ib_send *send = append_send(&batch, RSIG_IB_WR_SEND);

	send->message.remote_qpn = 0xffffff;
	send->message.remote_qkey = QKEY;
	append_sge(&batch, send, piece(near.mr, 0, qp->qp_type == IBV_QPT_UD ? BLOCK : LENGTH));
	return !post_batch(qp, &batch);
}

bool post_burst(const struct traffic *traffic)
{
	return offer(traffic->uc.far) && offer(traffic->ud.far) && post_reliable(traffic) &&
	       post_unreliable(traffic, traffic->uc.near) &&
	       post_unreliable(traffic, traffic->ud.near);
}

bool run_burst(const struct traffic *traffic)
{
	return post_burst(traffic) &&
	       drain(traffic->near_cq, BURST_COMPLETIONS, traffic->far_cq) &&
	       drain(traffic->far_cq, 1, traffic->near_cq);
}
