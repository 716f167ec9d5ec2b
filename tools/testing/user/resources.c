// SPDX-License-Identifier: GPL-2.0
/* What a program's objects are charged to, and how many it can have. */

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "raw.h"

#define MIB	(1 << 20)

static struct ibv_device_attr limits_of(struct ibv_context *context)
{
	struct ibv_device_attr_ex attr;

	expect_ok(ibv_query_device_ex(context, NULL, &attr));
	return attr.orig_attr;
}

static void both_queries_give_the_same_limits(void)
{
	struct ibv_device_attr plain, extended = limits_of(near.context);

	expect_ok(ibv_query_device(near.context, &plain));
	expect_equal(plain.max_mr_size, extended.max_mr_size);
	expect_equal(plain.max_qp, extended.max_qp);
	expect_equal(plain.max_srq, extended.max_srq);
}

static void pinned_pages_count_against_memlock(void)
{
	const uint64_t before = pinned_bytes(), size = 16 * PAGE;
	const struct rlimit limit = { before + size, before + size };
	void *pages = map_pages(size + PAGE);
	struct ibv_mr *mr;
	struct ibv_cq *cq;

	expect_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
	expect_refusal(ibv_reg_mr(near.pd, pages, size + 1, 0), ENOMEM);
	expect_refusal(ibv_reg_mr(near.pd, pages + 1, size, 0), ENOMEM);
	mr = ibv_reg_mr(near.pd, pages, size, 0);
	expect(mr);
	expect_equal(pinned_bytes(), before + size);
	expect_refusal(ibv_reg_mr(far.pd, pages, 1, 0), ENOMEM);
	expect_refusal(ibv_create_cq(near.context, 1, NULL, NULL, 0), ENOMEM);
	expect_ok(ibv_dereg_mr(mr));

	cq = ibv_create_cq(near.context, 1, NULL, NULL, 0);
	expect(cq);
	expect_equal(ibv_resize_cq(cq, size / sizeof(struct rsig_ib_cqe)), ENOMEM);
	expect_ok(ibv_resize_cq(cq, PAGE / sizeof(struct rsig_ib_cqe)));
	expect_equal(pinned_bytes(), before + 2 * PAGE);
	expect_ok(ibv_destroy_cq(cq));
	expect_equal(pinned_bytes(), before);
}

static void oversized_objects_are_refused(void)
{
	struct ibv_device_attr most = limits_of(near.context);
	const uint32_t depth = most.max_qp_wr + 1, sges = most.max_sge + 1;
	const struct ibv_qp_cap caps[] = {
		{ depth, 1, 1, 1, 0 }, { 1, depth, 1, 1, 0 }, { 1, 1, sges, 1, 0 },
		{ 1, 1, 1, sges, 0 }, { 1, 1, 1, 1, INLINE_BYTES + 1 }, { ~0, ~0, ~0, ~0, ~0 },
	};
	const struct ibv_srq_attr sizes[] = { { depth, 1, 0 }, { 1, sges, 0 }, { 0, 1, 0 } };
	struct ibv_qp_init_attr qp = {
		.send_cq = near.cq, .recv_cq = near.cq, .qp_type = IBV_QPT_RC,
	};
	struct ibv_srq_init_attr srq = {};

	for (size_t i = 0; i < ARRAY_LENGTH(caps); i++) {
		qp.cap = caps[i];
		expect_refusal(ibv_create_qp(near.pd, &qp), EINVAL);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
		srq.attr = sizes[i];
		expect_refusal(ibv_create_srq(near.pd, &srq), EINVAL);
	}
	srq.attr.max_wr = depth;
	expect_equal(ibv_modify_srq(add_srq(&near, 1), &srq.attr, IBV_SRQ_MAX_WR), EINVAL);
	expect_refusal(ibv_reg_mr(near.pd, near.mr->addr, SIZE_MAX, 0), EINVAL);
	expect_refusal(ibv_reg_mr_iova2(near.pd, near.mr->addr, 2 * PAGE, -PAGE, 0), EINVAL);
}

/* The core keeps a record of each, and RoCE lets any LID pass. */
static void attachments_with_other_lids_count_too(void)
{
	int count = 0, most = limits_of(near.context).max_total_mcast_qp_attach;
	union ibv_gid group = gid_of("::ffff:233.252.0.1");
	struct ibv_qp *qp = add_qp(&near, IBV_QPT_UD);

	while (count <= most && !ibv_attach_mcast(qp, &group, count))
		count++;
	expect_equal(count, most);
}

static struct ib_uverbs_reg_mr_resp *half_response;

static void *register_page(void *page)
{
	struct ib_uverbs_reg_mr command = {
		.start = (uintptr_t)page, .length = PAGE, .hca_va = (uintptr_t)page,
		.pd_handle = far.pd->handle, .access_flags = ALL_RIGHTS,
	};

	expect_equal(raw_command(far.context, IB_USER_VERBS_CMD_REG_MR, &command, sizeof(command),
				 half_response, sizeof(*half_response)), EFAULT);
	return NULL;
}

/*
 * The response stalls after its lkey, and then faults. The core warns if it cannot destroy the MR.
 * The caller has allowed userfaultfd.
 */
static void failed_registration_is_undone_despite_a_bind(void)
{
	int faults = syscall(SYS_userfaultfd, 0);
	char *pages = map_pages(2 * PAGE);
	struct uffdio_register range = {
		.range = { (uintptr_t)pages + PAGE, PAGE }, .mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct ibv_mr mr = { .context = far.context, .pd = far.pd, .addr = map_pages(PAGE) };
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_1);
	struct pair pair = add_pair(IBV_QPT_RC);
	uint64_t others = pinned_bytes() - BUFFER_SIZE;
	struct uffd_msg fault;
	pthread_t thread;

	expect_ok(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	expect_ok(ioctl(faults, UFFDIO_REGISTER, &range));
	half_response = (void *)(pages + PAGE - offsetof(struct ib_uverbs_reg_mr_resp, rkey));
	expect_ok(pthread_create(&thread, NULL, register_page, mr.addr));
	expect_equal(read(faults, &fault, sizeof(fault)), sizeof(fault));
	mr.lkey = half_response->lkey;
	expect(mr.lkey);
	/* Either outcome will do. */
	run_bind(pair.far, mw, view(&mr, 0, PAGE, REMOTE_RIGHTS));

	expect_ok(mprotect(pages + PAGE, PAGE, PROT_NONE) || close(faults));
	expect_ok(pthread_join(thread, NULL));
	/* An MR that was held goes with its PD. */
	expect_ok(ibv_dealloc_mw(mw) || ibv_destroy_qp(pair.far) || ibv_dereg_mr(far.mr));
	expect_ok(ibv_dealloc_pd(far.pd));
	expect_equal(pinned_bytes(), others);
}

static uint64_t kernel_memory(void)
{
	return number_in(getenv("MEMORY_STAT"), "\nkernel ");
}

/* The cgroup's counts lag by a batch for each CPU. */
static void expect_charge(uint64_t before, uint64_t least)
{
	expect(kernel_memory() + MIB >= before + least);
}

/* Each has 8 MiB of SGEs or inline data. */
static void queues_count_against_the_memory_cgroup(void)
{
	const struct ibv_qp_cap caps[] = {
		{ 4096, 1, 128, 1, 0 }, { 1, 4096, 1, 128, 0 }, { 16384, 1, 1, 1, 512 },
	};
	struct ibv_qp_init_attr init = {
		.send_cq = near.cq, .recv_cq = near.cq, .qp_type = IBV_QPT_RC,
	};
	struct ibv_srq_init_attr shared = { .attr = { 4096, 128, 0 } };
	uint64_t before = kernel_memory();
	struct ibv_srq *srq;

	for (size_t i = 0; i < ARRAY_LENGTH(caps); i++) {
		struct ibv_qp *qp;

		init.cap = caps[i];
		qp = ibv_create_qp(near.pd, &init);
		expect(qp);
		expect_charge(before, 8 * MIB);
		expect_ok(ibv_destroy_qp(qp));
		while (kernel_memory() > before + MIB)
			usleep(10000);
	}
	srq = ibv_create_srq(near.pd, &shared);
	expect(srq);
	expect_charge(before, 8 * MIB);
	shared.attr.max_wr *= 2;
	expect_ok(ibv_modify_srq(srq, &shared.attr, IBV_SRQ_MAX_WR));
	expect_charge(before, 16 * MIB);
}

static int take_all_srqs(const struct end *end)
{
	struct ibv_srq_init_attr init = { .attr.max_wr = 1 };
	int count = 0;

	while (ibv_create_srq(end->pd, &init))
		count++;
	expect_equal(errno, ENOMEM);
	return count;
}

/* While it waits, a module must get its own. */
static void programs_share_the_advertised_srqs(void)
{
	struct end other = open_end(far_device);
	struct ibv_srq *first = add_srq(&far, 1);

	expect_equal(take_all_srqs(&far), limits_of(far.context).max_srq - 1);
	expect_equal(take_all_srqs(&other), 0);
	announce_waiting();
	await_resumption();
	expect_ok(ibv_destroy_srq(first));
	expect_equal(take_all_srqs(&other), 1);
}

const struct test_case resource_cases[] = {
	CASE("resources", both_queries_give_the_same_limits),
	CASE("resources", pinned_pages_count_against_memlock),
	CASE("resources", oversized_objects_are_refused),
	CASE("resources", attachments_with_other_lids_count_too),
	CASE("stalled", failed_registration_is_undone_despite_a_bind),
	CASE("cgroup", queues_count_against_the_memory_cgroup),
	CASE("quota", programs_share_the_advertised_srqs),
	{}
};
