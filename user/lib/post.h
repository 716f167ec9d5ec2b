/* SPDX-License-Identifier: GPL-2.0 */
/* The system call that posts encoded requests. */
#ifndef RSIG_POST_H
#define RSIG_POST_H

#include "rsig.h"

/* An attribute's length has 16 bits. */
#define RSIG_MAX_POST_SIZE	UINT16_MAX

struct rsig_queue {
	struct ibv_context *context;
	uint16_t object;
	uint16_t method;
	uint32_t handle;
};

struct rsig_post {
	const void *requests;
	size_t size;
	uint32_t count;
	/* Queue all or none. */
	bool whole;
	const uint32_t *ahs;
	uint32_t num_ahs;
};

/* Adds the number of requests that were queued to @queued, also after an error. */
int rsig_post(const struct rsig_queue *queue, const struct rsig_post *post, uint32_t *queued);

static inline void rsig_copy_sges(void *to, const struct ibv_sge *sges, size_t count)
{
	struct rsig_ib_sge *copy = to;

	for (size_t i = 0; i < count; i++)
		copy[i] = (struct rsig_ib_sge){ sges[i].addr, sges[i].length, sges[i].lkey };
}

#endif /* RSIG_POST_H */
