/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RSIG_QP_H
#define RSIG_QP_H

#include "batch.h"
#include "builder.h"

struct rsig_qp {
	struct verbs_qp verbs;
	/* Guards the rest. Held for a post, and from ibv_wr_start() to its end. */
	pthread_mutex_t send_lock;
	struct rsig_batch batch;
	struct rsig_builder builder;
};

void rsig_set_wr_ops(struct ibv_qp_ex *qp);

/* Begins a request of the extended interface. */
struct rsig_ib_send *rsig_wr_begin(struct ibv_qp_ex *ibqp, enum rsig_ib_opcode opcode);

static inline struct rsig_qp *to_rsig_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct rsig_qp, verbs.qp);
}

#endif /* RSIG_QP_H */
