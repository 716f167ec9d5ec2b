// SPDX-License-Identifier: GPL-2.0
/* SRQs. ibv_create_srq_ex() itself turns a basic one into ibv_create_srq(). */

#include "rsig.h"

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct verbs_srq *srq = calloc(1, sizeof(*srq));
	struct ib_uverbs_create_srq_resp resp = {};
	struct ibv_create_srq cmd = {};
	int err;

	if (!srq)
		return NULL;
	err = ibv_cmd_create_srq(pd, &srq->srq, attr, &cmd, sizeof(cmd), &resp, sizeof(resp));
	return rsig_created(srq, err);
}

static int modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct ibv_modify_srq cmd = {};

	return ibv_cmd_modify_srq(srq, attr, mask, &cmd, sizeof(cmd));
}

static int query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd = {};

	return ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));
}

static int destroy_srq(struct ibv_srq *srq)
{
	return rsig_destroyed(srq, ibv_cmd_destroy_srq(srq));
}

const struct verbs_context_ops rsig_srq_ops = {
	.create_srq	= create_srq,
	.destroy_srq	= destroy_srq,
	.modify_srq	= modify_srq,
	.query_srq	= query_srq,
};
