/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RSIG_BUILDER_H
#define RSIG_BUILDER_H

#include "rsig.h"

/* The configuration that is waiting for its setters. */
struct rsig_builder {
	struct rsig_mkey *mkey;
	unsigned int setters_left;
	unsigned int setters_seen;
	/* One of those in enum rsigdv_mkey_conf_flags, or 0. */
	uint32_t direction;
};

/* For the open batch of another driver's QP. Returns NULL if there is no memory. */
struct rsig_builder *rsig_foreign_builder(struct ibv_qp_ex *qp);
/* Makes ibv_wr_complete() fail that batch. */
void rsig_foreign_refuse(struct rsig_builder *builder, int err);

/* A handle is its QP, since we would not learn when another driver's is destroyed. */
static inline struct rsigdv_qp_ex *rsig_handle_of(struct ibv_qp_ex *qp)
{
	return (struct rsigdv_qp_ex *)qp;
}

static inline struct ibv_qp_ex *rsig_qp_of_handle(struct rsigdv_qp_ex *handle)
{
	return (struct ibv_qp_ex *)handle;
}

#endif /* RSIG_BUILDER_H */
