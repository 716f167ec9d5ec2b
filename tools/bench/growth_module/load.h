/* SPDX-License-Identifier: GPL-2.0 */
#ifndef GROWTH_LOAD_H
#define GROWTH_LOAD_H

#include <rdma/ib_verbs.h>

/**
 * struct load_shape - what a stream of protected transfers is spread over
 * @qps: The connections that take turns.
 * @mrs: The signature MRs that take turns.
 * @pages: The size of each transfer. No two of its pages can be merged.
 */
struct load_shape {
	u32	qps;
	u32	mrs;
	u32	pages;
};

struct load *load_create(struct ib_device *device, const struct load_shape *shape);
void load_destroy(struct load *load);
int load_run(struct load *load, unsigned int msecs, unsigned int *kib_per_second);

#endif /* GROWTH_LOAD_H */
