// SPDX-License-Identifier: GPL-2.0
/*
 * Configurations on the QPs of other drivers.
 *
 * ibv_wr_complete() has to report their errors. So from a batch's first configuration to its end,
 * we stand in for the two operations that end it. Meanwhile no other thread may use those.
 */

#include "builder.h"

struct foreign_batch {
	struct rsig_builder builder;
	struct ibv_qp_ex *qp;
	int (*complete)(struct ibv_qp_ex *qp);
	void (*abort)(struct ibv_qp_ex *qp);
	int err;
	struct foreign_batch *next;
};

static __thread struct foreign_batch *open_batches;

static struct foreign_batch **find(const struct ibv_qp_ex *qp)
{
	struct foreign_batch **link = &open_batches;

	while (*link && (*link)->qp != qp)
		link = &(*link)->next;
	return link;
}

/* Gives the driver its operations back, and returns the batch's first error. */
static int leave(struct ibv_qp_ex *qp)
{
	struct foreign_batch **link = find(qp), *batch = *link;
	int err = batch->err ?: batch->builder.mkey ? EINVAL : 0;

	qp->wr_complete = batch->complete;
	qp->wr_abort = batch->abort;
	*link = batch->next;
	free(batch);
	return err;
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	int err = leave(qp);

	if (!err)
		return ibv_wr_complete(qp);
	ibv_wr_abort(qp);
	return err;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	leave(qp);
	ibv_wr_abort(qp);
}

struct rsig_builder *rsig_foreign_builder(struct ibv_qp_ex *qp)
{
	struct foreign_batch **link = find(qp);

	if (*link)
		return &(*link)->builder;
	*link = malloc(sizeof(**link));
	if (!*link)
		return NULL;
	**link = (struct foreign_batch){
		.qp = qp,
		.complete = qp->wr_complete,
		.abort = qp->wr_abort,
	};
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
	return &(*link)->builder;
}

void rsig_foreign_refuse(struct rsig_builder *builder, int err)
{
	struct foreign_batch *batch = container_of(builder, struct foreign_batch, builder);

	if (!batch->err)
		batch->err = err;
}
