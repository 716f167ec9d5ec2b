// SPDX-License-Identifier: GPL-2.0
/* Creating, resizing and destroying CQs. */

#include "cq.h"

static bool is_valid_size(struct ibv_context *context, int cqe)
{
	return cqe > 0 && (uint32_t)cqe <= to_rsig_context(context)->max_cqe;
}

static int init_cq(struct rsig_cq *cq, struct ibv_context *context, int cqe,
		   struct ibv_comp_channel *channel, int vector)
{
	struct ib_uverbs_create_cq_resp resp = {};
	struct {
		struct ibv_create_cq core;
		struct rsig_ib_cq driver;
	} cmd = {};
	int err;

	if (!is_valid_size(context, cqe))
		return EINVAL;
	err = rsig_ring_alloc(&cq->ring, cqe, 0);
	if (err)
		return err;

	cmd.driver = rsig_ring_describe(&cq->ring);
	err = ibv_cmd_create_cq(context, cqe, channel, vector, &cq->verbs.cq,
				&cmd.core, sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		rsig_ring_free(&cq->ring);
		return err;
	}
	pthread_mutex_init(&cq->lock, NULL);
	return 0;
}

static struct ibv_cq *create_cq(struct ibv_context *context, int cqe,
				struct ibv_comp_channel *channel, int vector)
{
	struct rsig_cq *cq = calloc(1, sizeof(*cq));

	if (!cq)
		return NULL;
	return rsig_created(cq, init_cq(cq, context, cqe, channel, vector));
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct rsig_cq *cq;

	if (!check_comp_mask(attr->comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    !check_comp_mask(attr->wc_flags, IBV_WC_STANDARD_FLAGS) ||
	    !check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return rsig_refuse(EOPNOTSUPP);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	cq->single_threaded = flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	rsig_set_poll_ops(&cq->verbs.cq_ex);
	return rsig_created(cq, init_cq(cq, context, attr->cqe, attr->channel, attr->comp_vector));
}

static int replace_ring(struct rsig_cq *cq, int cqe)
{
	struct ib_uverbs_resize_cq_resp resp = {};
	struct {
		struct ibv_resize_cq core;
		struct rsig_ib_cq driver;
	} cmd = {};
	struct rsig_ring ring;
	int err;

	err = rsig_ring_alloc(&ring, cqe, cq->ring.consumer);
	if (err)
		return err;

	cmd.driver = rsig_ring_describe(&ring);
	err = ibv_cmd_resize_cq(&cq->verbs.cq, cqe, &cmd.core, sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		rsig_ring_free(&ring);
		return err;
	}
	rsig_ring_copy_unpolled(&ring, &cq->ring);
	rsig_ring_free(&cq->ring);
	cq->ring = ring;
	return 0;
}

static int resize_cq(struct ibv_cq *ibcq, int cqe)
{
	struct rsig_cq *cq = to_rsig_cq(ibcq);
	int err;

	if (!is_valid_size(ibcq->context, cqe))
		return EINVAL;
	rsig_cq_lock(cq);
	err = replace_ring(cq, cqe);
	rsig_cq_unlock(cq);
	return err;
}

static int destroy_cq(struct ibv_cq *ibcq)
{
	struct rsig_cq *cq = to_rsig_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (err)
		return err;
	rsig_ring_free(&cq->ring);
	pthread_mutex_destroy(&cq->lock);
	free(cq);
	return 0;
}

const struct verbs_context_ops rsig_cq_ops = {
	.create_cq	= create_cq,
	.create_cq_ex	= create_cq_ex,
	.destroy_cq	= destroy_cq,
	.poll_cq	= rsig_poll_cq,
	.req_notify_cq	= ibv_cmd_req_notify_cq,
	.resize_cq	= resize_cq,
};
