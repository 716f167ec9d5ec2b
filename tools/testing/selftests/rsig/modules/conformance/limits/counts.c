// SPDX-License-Identifier: GPL-2.0
/* As many objects of each kind as the device advertises. */
#include <rdma/restrack.h>

#include "../groups.h"
#include "counts.h"

/* One MR in this many is used, and so is the last. */
#define SAMPLE_EVERY	16384

struct kind {
	void	*(*create)(struct pair *pair);
	void	(*destroy)(void *object);
};

struct hoard {
	const struct kind	*kind;
	struct pair		*pair;
	u32			count;
	void			*objects[];
};

static void shrink(struct hoard *hoard, u32 count)
{
	while (count--) {
		hoard->kind->destroy(hoard->objects[--hoard->count]);
		cond_resched();
	}
}

static void free_hoard(void *object)
{
	struct hoard *hoard = object;

	shrink(hoard, hoard->count);
}

static void expect_no_more(struct hoard *hoard)
{
	void *object = hoard->kind->create(hoard->pair);

	if (!IS_ERR(object))
		hoard->kind->destroy(object);
	check_equal(PTR_ERR_OR_ZERO(object), -EINVAL);
}

static struct hoard *new_hoard(const struct kind *kind, struct pair *pair, u32 count)
{
	struct hoard *hoard = case_zalloc(struct_size(hoard, objects, count));

	hoard->kind = kind;
	hoard->pair = pair;
	defer(FREE_RESOURCES, free_hoard, hoard);
	while (hoard->count < count) {
		void *object = kind->create(pair);

		check(!IS_ERR(object), "%pe after %u of %u", object, hoard->count, count);
		hoard->objects[hoard->count++] = object;
		cond_resched();
	}
	return hoard;
}

/* Creates @count objects, after which there must be no more. */
static struct hoard *exhaust(const struct kind *kind, struct pair *pair, u32 count)
{
	struct hoard *hoard = new_hoard(kind, pair, count);

	expect_no_more(hoard);
	return hoard;
}

/* What is left of @limit, by the core's count. */
static u32 left(u32 limit, enum rdma_restrack_type type)
{
	return limit - rdma_restrack_count(subject.device, type, true);
}

static struct pair *new_busy_pair(void)
{
	struct pair_options options = { .integrity = true, .reads = limits()->max_qp_rd_atom };

	return new_pair(&options);
}

/* A pair needs @needed of these objects. It gets the very last ones, and works. */
static void use_the_last(struct hoard *hoard, u32 needed)
{
	struct pair *last;

	shrink(hoard, needed);
	last = new_busy_pair();
	expect_no_more(hoard);
	use_signatures(last, NULL);
	use_signatures(hoard->pair, NULL);
}

static void *create_qp(struct pair *pair)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.create_flags = IB_QP_CREATE_INTEGRITY_EN,
		.send_cq = pair->far.sends.cq,
		.recv_cq = pair->far.receives.cq,
		.cap = { 1, 1, 1, 1 },
	};

	return ib_create_qp(pair->pd, &attr);
}

static void all_qps(const void *unused)
{
	static const struct kind qps = { create_qp, free_qp };
	struct pair *pair = new_busy_pair();

	use_the_last(exhaust(&qps, pair, left(limits()->max_qp, RDMA_RESTRACK_QP)), 2);
}

static void *create_cq(struct pair *pair)
{
	struct ib_cq_init_attr attr = { .cqe = 1 };

	return ib_create_cq(subject.device, NULL, NULL, NULL, &attr);
}

static void all_cqs(const void *unused)
{
	static const struct kind cqs = { create_cq, free_cq };
	struct pair *pair = new_busy_pair();

	use_the_last(exhaust(&cqs, pair, left(limits()->max_cq, RDMA_RESTRACK_CQ)), 4);
}

static void *create_pd(struct pair *pair)
{
	return ib_alloc_pd(subject.device, 0);
}

static void *create_mr(struct pair *pair)
{
	struct ib_mr_init_attr attr = { .max_reg_descriptors = 1, .flags = IB_MR_SIGNATURE_EN };

	return ib_create_mr(pair->pd, &attr);
}

static void destroy_mr(void *mr)
{
	WARN_ON(ib_destroy_mr(mr));
}

/* Both at once, because each PD has a hidden MR. */
static void all_pds_and_mrs(const void *unused)
{
	static const struct kind pds = { create_pd, free_pd }, mrs = { create_mr, destroy_mr };
	struct pair *pair = new_busy_pair();
	struct hoard *hoard;

	use_the_last(exhaust(&pds, pair, left(limits()->max_pd, RDMA_RESTRACK_PD)), 1);

	hoard = exhaust(&mrs, pair, left(limits()->max_mr, RDMA_RESTRACK_MR));
	shrink(hoard, 1);
	use_signatures(pair, NULL);
	expect_no_more(hoard);
	for (u32 i = 0; i < hoard->count; i += SAMPLE_EVERY)
		use_signatures(pair, hoard->objects[i]);
}

static void *create_ah(struct pair *pair)
{
	struct rdma_ah_attr address = subject.address;

	return rdma_create_ah(pair->pd, &address, RDMA_CREATE_AH_SLEEPABLE);
}

static void destroy_ah(void *ah)
{
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

struct ib_ah *last_address_handle(struct pair *pair)
{
	static const struct kind ahs = { create_ah, destroy_ah };
	/* Modules may exceed the limit, since programs can have ib_cm make any number. */
	struct hoard *hoard = new_hoard(&ahs, pair, limits()->max_ah + 1);

	return hoard->objects[hoard->count - 1];
}

void rsig_count_cases(void)
{
	run_case(all_qps, NULL, "max_qp");
	run_case(all_cqs, NULL, "max_cq");
	run_case(all_pds_and_mrs, NULL, "max_pd, max_mr");
}
