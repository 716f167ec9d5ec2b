// SPDX-License-Identifier: GPL-2.0
/* Address handles. */

#include "rsig.h"

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah *ah = calloc(1, sizeof(*ah));
	struct ib_uverbs_create_ah_resp resp = {};

	if (!ah)
		return NULL;
	return rsig_created(ah, ibv_cmd_create_ah(pd, ah, attr, &resp, sizeof(resp)));
}

static int destroy_ah(struct ibv_ah *ah)
{
	return rsig_destroyed(ah, ibv_cmd_destroy_ah(ah));
}

const struct verbs_context_ops rsig_ah_ops = {
	.create_ah	= create_ah,
	.destroy_ah	= destroy_ah,
};
