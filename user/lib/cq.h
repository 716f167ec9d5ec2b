/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RSIG_CQ_H
#define RSIG_CQ_H

#include "ring.h"

struct rsig_cq {
	struct verbs_cq verbs;
	/* A mutex, as a resize holds it over a system call, and so may a caller of start_poll. */
	pthread_mutex_t lock;
	bool single_threaded;
	struct rsig_ring ring;
	/* What the extended readers read. Its place in the ring is free already. */
	struct rsig_ib_cqe entry;
};

int rsig_poll_cq(struct ibv_cq *ibcq, int num_entries, struct ibv_wc *wc);
void rsig_set_poll_ops(struct ibv_cq_ex *cq);

static inline struct rsig_cq *to_rsig_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct rsig_cq, verbs.cq);
}

static inline void rsig_cq_lock(struct rsig_cq *cq)
{
	if (!cq->single_threaded)
		pthread_mutex_lock(&cq->lock);
}

static inline void rsig_cq_unlock(struct rsig_cq *cq)
{
	if (!cq->single_threaded)
		pthread_mutex_unlock(&cq->lock);
}

#endif /* RSIG_CQ_H */
