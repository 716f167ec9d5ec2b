// SPDX-License-Identifier: GPL-2.0
/* Posting receives. They are encoded on the stack, so threads that share an SRQ need no lock. */

#include "post.h"

/* 256 receives with one SGE. A longer chain takes several system calls. */
#define BUFFER_SIZE	8192

/* Encodes as much of the chain as fits. That is nothing if its first request is absurd. */
static struct rsig_post encode(void *buffer, const struct ibv_recv_wr *wr)
{
	struct rsig_post post = { .requests = buffer };

	for (; wr; wr = wr->next) {
		struct rsig_ib_recv *request = buffer + post.size;
		uint64_t list_size = (uint64_t)(uint32_t)wr->num_sge * sizeof(*wr->sg_list);

		if (post.size + sizeof(*request) + list_size > BUFFER_SIZE)
			break;
		*request = (struct rsig_ib_recv){ .wr_id = wr->wr_id, .num_sge = wr->num_sge };
		rsig_copy_sges(request + 1, wr->sg_list, wr->num_sge);
		post.size += sizeof(*request) + list_size;
		post.count++;
	}
	return post;
}

static int post_chain(const struct rsig_queue *queue, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr)
{
	uint64_t buffer[BUFFER_SIZE / sizeof(uint64_t)];
	int err = 0;

	while (wr && !err) {
		struct rsig_post post = encode(buffer, wr);
		uint32_t queued = 0;

		err = post.count ? rsig_post(queue, &post, &queued) : EINVAL;
		while (queued--)
			wr = wr->next;
	}
	if (err && bad_wr)
		*bad_wr = wr;
	return err;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	const struct rsig_queue queue = {
		qp->context, UVERBS_OBJECT_QP, RSIG_IB_METHOD_POST_RECV, qp->handle
	};

	return post_chain(&queue, wr, bad_wr);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	const struct rsig_queue queue = {
		srq->context, UVERBS_OBJECT_SRQ, RSIG_IB_METHOD_POST_SRQ_RECV, srq->handle
	};

	return post_chain(&queue, wr, bad_wr);
}

const struct verbs_context_ops rsig_recv_ops = {
	.post_recv	= post_recv,
	.post_srq_recv	= post_srq_recv,
};
