// SPDX-License-Identifier: GPL-2.0
/* PDs, MRs and memory windows. */

#include "rsig.h"

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp = {};
	struct ibv_alloc_pd cmd = {};
	int err;

	if (!pd)
		return NULL;
	err = ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp, sizeof(resp));
	return rsig_created(pd, err);
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return rsig_destroyed(pd, ibv_cmd_dealloc_pd(pd));
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			     int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp = {};
	struct ibv_reg_mr cmd = {};
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd),
			     &resp, sizeof(resp));
	return rsig_created(mr, err);
}

static int dereg_mr(struct verbs_mr *mr)
{
	return rsig_destroyed(mr, ibv_cmd_dereg_mr(mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp = {};
	struct ibv_alloc_mw cmd = {};
	int err;

	if (!mw)
		return NULL;
	err = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp));
	return rsig_created(mw, err);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return rsig_destroyed(mw, ibv_cmd_dealloc_mw(mw));
}

const struct verbs_context_ops rsig_memory_ops = {
	.alloc_mw	= alloc_mw,
	.alloc_pd	= alloc_pd,
	.dealloc_mw	= dealloc_mw,
	.dealloc_pd	= dealloc_pd,
	.dereg_mr	= dereg_mr,
	.reg_mr		= reg_mr,
};
