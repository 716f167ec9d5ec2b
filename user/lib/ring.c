// SPDX-License-Identifier: GPL-2.0
/* The memory of a CQ's ring. */

#include <sys/mman.h>

#include "ring.h"

static size_t ring_size(const struct rsig_ring *ring)
{
	return sizeof(*ring->shared) + ring->entries * sizeof(ring->shared->cqes[0]);
}

/*
 * The ring has its pages to itself. So it makes no difference to other data whether fork() gives
 * the child a copy of them, as it does of all pinned pages, or none after ibv_fork_init().
 */
int rsig_ring_alloc(struct rsig_ring *ring, uint32_t min_entries, uint32_t consumer)
{
	ring->entries = 1;
	while (ring->entries < min_entries)
		ring->entries *= 2;

	ring->shared = mmap(NULL, ring_size(ring), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (ring->shared == MAP_FAILED)
		return errno;
	if (ibv_dontfork_range(ring->shared, ring_size(ring))) {
		munmap(ring->shared, ring_size(ring));
		return ENOMEM;
	}
	ring->consumer = consumer;
	ring->shared->consumer = consumer;
	return 0;
}

void rsig_ring_free(const struct rsig_ring *ring)
{
	ibv_dofork_range(ring->shared, ring_size(ring));
	munmap(ring->shared, ring_size(ring));
}

/* After a resize. The device has left their places in @to alone. */
void rsig_ring_copy_unpolled(const struct rsig_ring *to, const struct rsig_ring *from)
{
	uint32_t count = rsig_ring_unpolled(from);

	for (uint32_t i = 0; i < count; i++)
		*rsig_ring_entry(to, i) = *rsig_ring_entry(from, i);
}
