// SPDX-License-Identifier: GPL-2.0
/* The best QP between two sets of capabilities, chosen as <rdma/ib_qp_range.h> describes. */

#include "rsig.h"

/* No attribute gives another device's limit. */
#define LIKELY_MAX_INLINE	4096
/* A limit is usually true, or else off by one. So this many values are tried before bisecting. */
#define GUESSES			2

/* In the order in which they are served. */
enum field { SEND_WR, RECV_WR, SEND_SGE, RECV_SGE, INLINE_DATA, FIELDS };

struct sizes {
	uint32_t of[FIELDS];
};

struct search {
	struct ibv_context *context;
	struct ibv_qp_init_attr_ex *attr;
	const struct rsigdv_qp_init_attr *dv_attr;
	struct sizes least;
	struct sizes most;
	/* The result of the last attempt. With a QP, attr->cap describes it. */
	struct ibv_qp *qp;
};

static struct sizes to_sizes(const struct ibv_qp_cap *cap, bool has_srq)
{
	return (struct sizes){ {
		[SEND_WR] = cap->max_send_wr,
		[RECV_WR] = has_srq ? 0 : cap->max_recv_wr,
		[SEND_SGE] = cap->max_send_sge,
		[RECV_SGE] = has_srq ? 0 : cap->max_recv_sge,
		[INLINE_DATA] = cap->max_inline_data,
	} };
}

static struct ibv_qp_cap to_cap(const struct sizes *sizes)
{
	return (struct ibv_qp_cap){
		.max_send_wr = sizes->of[SEND_WR],
		.max_recv_wr = sizes->of[RECV_WR],
		.max_send_sge = sizes->of[SEND_SGE],
		.max_recv_sge = sizes->of[RECV_SGE],
		.max_inline_data = sizes->of[INLINE_DATA],
	};
}

static bool reaches(struct sizes sizes, struct sizes least)
{
	for (int i = 0; i < FIELDS; i++) {
		if (sizes.of[i] < least.of[i])
			return false;
	}
	return true;
}

static int cut_to_limits(struct search *search)
{
	struct ibv_context *context = search->context;
	struct ibv_device_attr device;
	struct sizes limits;
	int err;

	err = ibv_query_device(context, &device);
	if (err)
		return err;
	limits = (struct sizes){ {
		[SEND_WR] = device.max_qp_wr,
		[RECV_WR] = device.max_qp_wr,
		[SEND_SGE] = device.max_sge,
		[RECV_SGE] = device.max_sge,
		[INLINE_DATA] = MAX(LIKELY_MAX_INLINE, search->least.of[INLINE_DATA]),
	} };
	if (rsigdv_is_supported(context->device))
		limits.of[INLINE_DATA] = to_rsig_context(context)->limits.max_inline_data;

	for (int i = 0; i < FIELDS; i++)
		search->most.of[i] = MIN(search->most.of[i], limits.of[i]);
	return reaches(search->most, search->least) ? 0 : EINVAL;
}

/* The last QP goes first, as it may hold the memory that the next one needs. */
static int attempt(struct search *search, const struct sizes *sizes)
{
	struct ibv_qp_init_attr_ex *attr = search->attr;

	if (search->qp)
		ibv_destroy_qp(search->qp);
	attr->cap = to_cap(sizes);
	errno = 0;
	search->qp = search->dv_attr ? rsigdv_create_qp(search->context, attr, search->dv_attr) :
				       ibv_create_qp_ex(search->context, attr);
	if (!search->qp)
		return errno ?: EINVAL;
	if (reaches(to_sizes(&attr->cap, attr->srq), search->least))
		return 0;

	/* A driver may cut a request instead of refusing it. */
	ibv_destroy_qp(search->qp);
	search->qp = NULL;
	return EINVAL;
}

/* Drivers disagree on how to say that a QP is too large. */
static bool may_be_too_large(int err)
{
	return err == EINVAL || err == ENOMEM || err == E2BIG || err == ENOSPC;
}

static int raise_field(struct search *search, struct sizes *best, enum field field)
{
	uint32_t high = search->most.of[field];

	for (int tries = 0; best->of[field] < high; tries++) {
		struct sizes next = *best;
		int err;

		next.of[field] = tries < GUESSES ? high : high - (high - best->of[field]) / 2;
		err = attempt(search, &next);
		if (!err)
			*best = next;
		else if (may_be_too_large(err))
			high = next.of[field] - 1;
		else
			return err;
	}
	return 0;
}

static int find_best(struct search *search)
{
	struct sizes best = search->least;
	int err = attempt(search, &search->most);

	/* rsig's limits are exact. */
	if (!may_be_too_large(err) || rsigdv_is_supported(search->context->device) ||
	    reaches(best, search->most))
		return err;

	err = attempt(search, &best);
	for (int field = 0; field < FIELDS && !err; field++)
		err = raise_field(search, &best, field);
	if (err || search->qp)
		return err;

	/* If memory was the limit, what fitted a moment ago may not fit again. */
	err = attempt(search, &best);
	return may_be_too_large(err) ? attempt(search, &search->least) : err;
}

struct ibv_qp *rsigdv_create_qp_range(struct ibv_context *context,
				      struct ibv_qp_init_attr_ex *attr,
				      const struct rsigdv_qp_init_attr *dv_attr,
				      const struct ibv_qp_cap *min)
{
	const struct ibv_qp_cap preferred = attr->cap;
	struct search search = {
		.context = context,
		.attr = attr,
		.dv_attr = dv_attr,
		.least = to_sizes(min, attr->srq),
		.most = to_sizes(&preferred, attr->srq),
	};
	int err = cut_to_limits(&search) ?: find_best(&search);

	if (!err)
		return search.qp;
	attr->cap = preferred;
	return rsig_refuse(err);
}
