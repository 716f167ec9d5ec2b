// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>

#include "pair.h"

/* Room for an invalidation, a handover (four slots on mlx5) and its transfers. */
#define DEFAULT_DEPTH	16
#define ACK_TIMEOUT	18	/* about a second */
#define RETRY_FOR_EVER	7
#define PSN_MASK	GENMASK(23, 0)
#define QUIET_MS	50
#define ONLY_RC		(IB_QP_MIN_RNR_TIMER | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_TIMEOUT | \
			 IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC)

static void record_event(struct events *events, const struct ib_event *event)
{
	set_bit(event->event, &events->seen);
	wake_up(&events->wait);
}

static void on_qp_event(struct ib_event *event, void *context)
{
	struct end *end = context;

	record_event(&end->events, event);
}

static void on_cq_event(struct ib_event *event, void *context)
{
	struct queue *queue = context;

	record_event(&queue->events, event);
}

static void on_srq_event(struct ib_event *event, void *context)
{
	struct shared *shared = context;

	WARN_ON(event->element.srq != shared->srq);
	record_event(&shared->events, event);
}

static void on_completion(struct ib_cq *cq, void *context)
{
	struct queue *queue = context;

	complete(&queue->notified);
}

void free_pd(void *pd)
{
	ib_dealloc_pd(pd);
}

void free_cq(void *cq)
{
	ib_destroy_cq(cq);
}

static void free_polled_cq(void *cq)
{
	ib_free_cq(cq);
}

static void free_srq(void *srq)
{
	ib_destroy_srq(srq);
}

void free_qp(void *qp)
{
	WARN_ON(ib_destroy_qp(qp));
}

static const char *pd_owner = KBUILD_MODNAME;

static void act_as_ourselves(void *unused)
{
	pd_owner = KBUILD_MODNAME;
}

void act_as(const char *module)
{
	defer(FREE_RESOURCES, act_as_ourselves, NULL);
	pd_owner = module;
}

struct ib_pd *new_pd_on(struct ib_device *device)
{
	struct ib_pd *pd = __ib_alloc_pd(device, 0, pd_owner);

	check_ok(PTR_ERR_OR_ZERO(pd));
	defer(FREE_RESOURCES, free_pd, pd);
	return pd;
}

struct ib_pd *new_pd(void)
{
	return new_pd_on(subject.device);
}

struct ib_cq *new_polled_cq(int size)
{
	struct ib_cq *cq = ib_alloc_cq_any(subject.device, NULL, size, IB_POLL_SOFTIRQ);

	check_ok(PTR_ERR_OR_ZERO(cq));
	defer(FREE_RESOURCES, free_polled_cq, cq);
	return cq;
}

struct shared *new_srq(struct ib_pd *pd, u32 depth, u32 sges)
{
	struct shared *shared = case_zalloc(sizeof(*shared));
	struct ib_srq_init_attr attr = {
		.event_handler = on_srq_event,
		.srq_context = shared,
		.attr = { .max_wr = depth, .max_sge = sges },
	};

	skip_unless(pd->device->attrs.max_srq, "the device has no SRQs");
	init_waitqueue_head(&shared->events.wait);
	shared->srq = ib_create_srq(pd, &attr);
	check_ok(PTR_ERR_OR_ZERO(shared->srq));
	defer(FREE_RESOURCES, free_srq, shared->srq);
	return shared;
}

static struct ib_cq *open_queue_on(struct ib_device *device, struct queue *queue, u32 size)
{
	struct ib_cq_init_attr attr = { .cqe = size };

	init_completion(&queue->notified);
	init_waitqueue_head(&queue->events.wait);
	queue->cq = ib_create_cq(device, on_completion, on_cq_event, queue, &attr);
	check_ok(PTR_ERR_OR_ZERO(queue->cq));
	defer(FREE_RESOURCES, free_cq, queue->cq);
	return queue->cq;
}

struct ib_cq *open_queue(struct queue *queue, u32 size)
{
	return open_queue_on(subject.device, queue, size);
}

static void open_end(struct pair *pair, struct end *end, struct ib_pd *pd, struct ib_srq *srq,
		     struct ib_cq *cq, u32 create_flags)
{
	u32 depth = pair->options.depth ?: DEFAULT_DEPTH;
	/* A device may round the work queues up. */
	u32 cq_size = 16 * depth;
	struct ib_qp_init_attr attr = {
		.qp_type = pair->type,
		.create_flags = create_flags,
		.event_handler = on_qp_event,
		.qp_context = end,
		.srq = srq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap = { .max_send_wr = depth, .max_send_sge = MAX_SGES,
			 .max_recv_wr = depth, .max_recv_sge = MAX_SGES },
	};

	init_waitqueue_head(&end->events.wait);
	attr.send_cq = cq ?: open_queue_on(pd->device, &end->sends,
					   pair->options.send_cq_size ?: cq_size);
	attr.recv_cq = cq ?: open_queue_on(pd->device, &end->receives, cq_size);
	end->qp = (pair->options.create_qp ?: ib_create_qp)(pd, &attr);
	check_ok(PTR_ERR_OR_ZERO(end->qp));
	defer(STOP_TRAFFIC, free_qp, end->qp);
	end->cap = attr.cap;
}

static void connect_end(struct end *end, const struct subject *on, u32 to, u32 psn,
			const struct pair_options *options)
{
	struct ib_qp_attr attr = {
		.port_num = on->port,
		.qp_access_flags = REMOTE_ACCESS & ~options->denied_access,
		.ah_attr = on->address,
		.path_mtu = options->mtu ?: subject.max_mtu,
		.dest_qp_num = to,
		.rq_psn = psn,
		.sq_psn = psn,
		.max_dest_rd_atomic = options->reads ?: 2,
		.max_rd_atomic = options->reads ?: 2,
		.min_rnr_timer = IB_RNR_TIMER_005_12,
		.timeout = options->no_timeout ? 0 : ACK_TIMEOUT,
		.retry_cnt = 7,
		.rnr_retry = options->rnr_retries ?: RETRY_FOR_EVER,
	};
	int mask = options->unreliable ? ~ONLY_RC : ~0;

	if (options->atomics)
		attr.qp_access_flags |= IB_ACCESS_REMOTE_ATOMIC;
	attr.qp_state = IB_QPS_INIT;
	check_ok(ib_modify_qp(end->qp, &attr, TO_INIT));
	attr.qp_state = IB_QPS_RTR;
	check_ok(ib_modify_qp(end->qp, &attr, TO_RTR & mask));
	attr.qp_state = IB_QPS_RTS;
	check_ok(ib_modify_qp(end->qp, &attr, TO_RTS & mask));
}

void connect_pair(struct pair *pair)
{
	/* Close to the end, so that the sequence numbers wrap in most cases. */
	u32 psn = PSN_MASK - random_below(32);

	connect_end(&pair->near, &subject, pair->far.qp->qp_num, psn, &pair->options);
	connect_end(&pair->far, peer, pair->near.qp->qp_num, psn, &pair->options);
}

struct pair *new_pair(const struct pair_options *options)
{
	struct pair *pair = case_zalloc(sizeof(*pair));
	struct ib_pd *far_pd;

	if (options)
		pair->options = *options;
	pair->type = pair->options.unreliable ? IB_QPT_UC : IB_QPT_RC;
	if (pair->options.integrity)
		need_signatures();

	pair->pd = pair->options.pd ?: new_pd();
	far_pd = pair->options.far_pd ?: peer == &subject ? pair->pd : new_pd_on(peer->device);
	open_end(pair, &pair->near, pair->pd, pair->options.near_srq, pair->options.near_cq,
		 pair->options.integrity ? subject.caps.qp_create_flags : 0);
	open_end(pair, &pair->far, far_pd, pair->options.far_srq, NULL,
		 pair->options.far_integrity ? IB_QP_CREATE_INTEGRITY_EN : 0);
	connect_pair(pair);
	return pair;
}

struct end *new_lone_end(const struct pair_options *options, const struct subject *on, u32 to,
			 u32 psn)
{
	struct pair *pair = case_zalloc(sizeof(*pair));

	pair->options = *options;
	pair->type = IB_QPT_RC;
	open_end(pair, &pair->near, options->pd, NULL, NULL,
		 options->integrity ? IB_QP_CREATE_INTEGRITY_EN : 0);
	connect_end(&pair->near, on, to, psn, options);
	return &pair->near;
}

struct end *new_datagram_end(struct ib_pd *pd, const struct subject *on, u32 qkey)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = on->port, .qkey = qkey };
	struct pair *pair = case_zalloc(sizeof(*pair));
	struct end *end = &pair->near;

	pair->type = IB_QPT_UD;
	open_end(pair, end, pd, NULL, NULL, 0);
	check_ok(ib_modify_qp(end->qp, &attr,
			      IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY));
	set_state(end, IB_QPS_RTR);
	attr.qp_state = IB_QPS_RTS;
	check_ok(ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN));
	return end;
}

void set_state(struct end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	check_ok(ib_modify_qp(end->qp, &attr, IB_QP_STATE));
}

struct ib_rdma_wr request(enum ib_wr_opcode opcode, struct ib_sge *sge, u64 address, u32 rkey)
{
	return (struct ib_rdma_wr){
		.wr = { .opcode = opcode, .send_flags = IB_SEND_SIGNALED,
			.sg_list = sge, .num_sge = !!sge },
		.remote_addr = address,
		.rkey = rkey,
	};
}

void post(struct end *end, const struct ib_send_wr *chain)
{
	check_ok(ib_post_send(end->qp, chain, NULL));
}

void post_shared_receive(struct ib_srq *srq, u64 id, struct ib_sge *sges, int count)
{
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count };

	check_ok(ib_post_srq_recv(srq, &wr, NULL));
}

void post_receive(struct end *end, u64 id, struct ib_sge *sges, int count)
{
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count };

	if (end->qp->srq)
		post_shared_receive(end->qp->srq, id, sges, count);
	else
		check_ok(ib_post_recv(end->qp, &wr, NULL));
}

struct ib_wc execute(struct end *end, const struct ib_send_wr *chain)
{
	struct ib_wc wc;

	post(end, chain);
	wc = expect_completion(&end->sends, IB_WC_SUCCESS);
	check(wc.qp == end->qp, "the completion names another QP");
	return wc;
}

void invalidate_locally(struct end *end, u32 key)
{
	struct ib_send_wr wr = request(IB_WR_LOCAL_INV, NULL, 0, 0).wr;

	wr.ex.invalidate_rkey = key;
	check_equal(execute(end, &wr).opcode, IB_WC_LOCAL_INV);
}

void invalidate_remotely(struct end *from, struct end *owner, u32 key)
{
	struct ib_send_wr wr = request(IB_WR_SEND_WITH_INV, NULL, 0, 0).wr;
	struct ib_wc wc;

	wr.ex.invalidate_rkey = key;
	post_receive(owner, 0, NULL, 0);
	check_equal(execute(from, &wr).opcode, IB_WC_SEND);
	wc = expect_completion(&owner->receives, IB_WC_SUCCESS);
	check_equal(wc.wc_flags & IB_WC_WITH_INVALIDATE, IB_WC_WITH_INVALIDATE);
	check_equal(wc.ex.invalidate_rkey, key);
}

static bool poll_one(struct queue *queue, struct ib_wc *wc)
{
	int polled = ib_poll_cq(queue->cq, 1, wc);

	check(polled >= 0, "ib_poll_cq() fails with %d", polled);
	return polled;
}

struct ib_wc expect_completion(struct queue *queue, enum ib_wc_status status)
{
	struct ib_wc wc;

	while (!poll_one(queue, &wc)) {
		reinit_completion(&queue->notified);
		check_ok(ib_req_notify_cq(queue->cq, IB_CQ_NEXT_COMP));
		if (poll_one(queue, &wc))
			break;
		check(wait_for_completion_timeout(&queue->notified, PATIENCE),
		      "no completion, where \"%s\" is due", ib_wc_status_msg(status));
	}
	check(wc.status == status, "completed with \"%s\", not \"%s\"",
	      ib_wc_status_msg(wc.status), ib_wc_status_msg(status));
	return wc;
}

void judge_immediate(const struct ib_wc *wc, const struct ib_send_wr *wr, u32 length)
{
	check_equal(wc->opcode,
		    wr->opcode == IB_WR_SEND_WITH_IMM ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM);
	check_equal(wc->wc_flags & (IB_WC_WITH_IMM | IB_WC_WITH_INVALIDATE), IB_WC_WITH_IMM);
	check_equal(be32_to_cpu(wc->ex.imm_data), be32_to_cpu(wr->ex.imm_data));
	check_equal(wc->byte_len, length);
}

void expect_no_completion(struct queue *queue)
{
	struct ib_wc wc;

	msleep(QUIET_MS);
	if (poll_one(queue, &wc))
		check(false, "request %llu completed with \"%s\", unexpectedly",
		      wc.wr_id, ib_wc_status_msg(wc.status));
}

void expect_event(struct events *events, enum ib_event_type type)
{
	wait_event_timeout(events->wait, test_bit(type, &events->seen), PATIENCE);
	check(test_bit(type, &events->seen), "no \"%s\" among events %#lx",
	      ib_event_msg(type), events->seen);
}

void expect_state(struct end *end, enum ib_qp_state state)
{
	unsigned long deadline = jiffies + PATIENCE;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	/* A QP may report its failure just before it changes state. */
	for (;;) {
		check_ok(ib_query_qp(end->qp, &attr, IB_QP_STATE, &init));
		if (attr.qp_state == state || time_after(jiffies, deadline))
			break;
		fsleep(USEC_PER_MSEC);
	}
	check_equal(attr.qp_state, state);
}
