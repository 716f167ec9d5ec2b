/* SPDX-License-Identifier: GPL-2.0 */
/* The consumer's end of a CQ's ring. The caller keeps other threads away. */
#ifndef RSIG_RING_H
#define RSIG_RING_H

#include "rsig.h"

struct rsig_ring {
	struct rsig_ib_ring *shared;
	uint32_t entries;
	uint32_t consumer;
};

int rsig_ring_alloc(struct rsig_ring *ring, uint32_t min_entries, uint32_t consumer);
void rsig_ring_free(const struct rsig_ring *ring);
void rsig_ring_copy_unpolled(const struct rsig_ring *to, const struct rsig_ring *from);

static inline struct rsig_ib_cq rsig_ring_describe(const struct rsig_ring *ring)
{
	return (struct rsig_ib_cq){ .ring = (uintptr_t)ring->shared, .entries = ring->entries };
}

static inline uint32_t rsig_ring_unpolled(const struct rsig_ring *ring)
{
	return __atomic_load_n(&ring->shared->producer, __ATOMIC_ACQUIRE) - ring->consumer;
}

/* The entry that is @n after the oldest. */
static inline struct rsig_ib_cqe *rsig_ring_entry(const struct rsig_ring *ring, uint32_t n)
{
	return &ring->shared->cqes[(ring->consumer + n) & (ring->entries - 1)];
}

static inline void rsig_ring_consume(struct rsig_ring *ring, uint32_t n)
{
	ring->consumer += n;
	__atomic_store_n(&ring->shared->consumer, ring->consumer, __ATOMIC_RELEASE);
}

#endif /* RSIG_RING_H */
