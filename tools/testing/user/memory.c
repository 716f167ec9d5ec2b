// SPDX-License-Identifier: GPL-2.0
/* Windows and signature keys, which are over the far end's memory, and a very long MR. */

#include <sys/mman.h>

#include "raw.h"

#define OFFSET	1000
#define LENGTH	2000

static int write_through(struct pair pair, uint32_t rkey, uint64_t at, uint32_t length)
{
	return run_rdma(pair.near, IBV_WR_RDMA_WRITE, piece(near.mr, 0, length), rkey, at);
}

#define expect_denial(pair, call)	expect_failure(pair, call, IBV_WC_REM_ACCESS_ERR)
#define expect_bind_error(pair, call)	expect_failure(pair, call, IBV_WC_MW_BIND_ERR)

static void window_keeps_to_its_bounds_and_rights(void)
{
	struct ibv_mr *mr = add_mr(&far, PAGE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	struct ibv_mw_bind_info info = view(mr, OFFSET, LENGTH, IBV_ACCESS_REMOTE_WRITE);
	struct ibv_sge word = piece(near.mr, PAGE, 8);
	struct pair pair = add_pair(IBV_QPT_RC);
	uint64_t start = address(mr, OFFSET);

	fill(near.mr->addr, PAGE, 1);
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct ibv_mw *mw = add_window(&far, type);
		struct ibv_sge local = { start, 8, 0 };

		memset(mr->addr, 0, PAGE);
		expect_denial(pair, write_through(pair, mw->rkey, start, 1));
		expect_ok(run_bind(pair.far, mw, info));
		expect_denial(pair, write_through(pair, mw->rkey, start - 1, 2));
		expect_denial(pair, write_through(pair, mw->rkey, start, LENGTH + 1));
		expect_denial(pair, write_through(pair, mw->rkey, UINT64_MAX, 2));
		expect_denial(pair, write_through(pair, mw->rkey ^ 1, start, 1));
		expect_denial(pair, write_through(pair, mr->rkey, start, 1));
		expect_denial(pair, run_rdma(pair.near, IBV_WR_RDMA_READ, word, mw->rkey, start));
		expect_denial(pair, run_rdma(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, word,
					     mw->rkey, start));
		local.lkey = mw->rkey;
		expect_failure(pair, run_rdma(pair.far, IBV_WR_RDMA_WRITE, local, near.mr->rkey,
					      word.addr), IBV_WC_LOC_PROT_ERR);
		expect(is_zero(mr->addr, PAGE));

		expect_ok(write_through(pair, mw->rkey, start, LENGTH));
		expect(is_zero(mr->addr, OFFSET) && is_filled(mr->addr + OFFSET, LENGTH, 1));
		expect(is_zero(mr->addr + OFFSET + LENGTH, PAGE - OFFSET - LENGTH));
	}
}

static void bind_needs_a_suitable_mr(void)
{
	struct ibv_mr *unbindable = add_mr(&far, PAGE, ALL_RIGHTS & ~IBV_ACCESS_MW_BIND);
	struct ibv_mr *readable = add_mr(&far, PAGE, IBV_ACCESS_MW_BIND);
	const struct ibv_mw_bind_info unsuitable[] = {
		view(unbindable, 0, PAGE, IBV_ACCESS_REMOTE_READ),
		view(readable, 0, PAGE, IBV_ACCESS_REMOTE_WRITE),
		view(readable, 0, PAGE, IBV_ACCESS_REMOTE_ATOMIC),
		view(readable, 1, PAGE, IBV_ACCESS_REMOTE_READ),
		view(readable, -1, 2, IBV_ACCESS_REMOTE_READ),
		view(readable, 1, UINT64_MAX, IBV_ACCESS_REMOTE_READ),
		view(readable, 0, 0, IBV_ACCESS_REMOTE_READ),
	};
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_2);
	struct pair pair = add_pair(IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_LENGTH(unsuitable); i++)
		expect_bind_error(pair, run_bind(pair.far, mw, unsuitable[i]));
	expect_ok(ibv_dereg_mr(unbindable));
	expect_ok(run_bind(pair.far, mw, view(readable, 0, PAGE, IBV_ACCESS_REMOTE_READ)));
	expect_ok(ibv_dealloc_mw(mw));
	expect_ok(ibv_dereg_mr(readable));
}

static void type_1_window_serves_its_pd_until_it_is_rebound(void)
{
	struct pair pair = add_pair(IBV_QPT_RC), other = add_pair(IBV_QPT_RC);
	struct ibv_mr *mr = add_mr(&far, PAGE, ALL_RIGHTS);
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { .bind_info = view(mr, 0, PAGE, REMOTE_RIGHTS) };
	uint32_t first_key;

	expect_ok(ibv_bind_mw(pair.far, mw, &bind));
	expect_equal(next_wc(far.cq).opcode, IBV_WC_BIND_MW);
	first_key = mw->rkey;
	expect_bind_error(pair, run_invalidation(pair.far, first_key));
	expect_ok(write_through(other, first_key, address(mr, 0), PAGE));
	expect_equal(ibv_dereg_mr(mr), EBUSY);

	expect_ok(run_bind(other.far, mw, view(far.mr, 0, PAGE, REMOTE_RIGHTS)));
	expect_ok(ibv_dereg_mr(mr));
	expect_denial(pair, write_through(pair, first_key, address(far.mr, 0), 1));
	expect_ok(write_through(pair, mw->rkey, address(far.mr, 0), 1));
	expect_ok(run_bind(pair.far, mw, view(far.mr, 0, 0, 0)));
	expect_denial(pair, write_through(pair, mw->rkey, address(far.mr, 0), 1));
}

static int send_invalidation(struct pair pair, uint32_t key)
{
	expect_ok(try_receive(pair.far, 0, piece(far.mr, 0, PAGE)));
	return run(pair.near, (struct ibv_send_wr){
		.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = key,
	});
}

static void type_2_window_serves_its_qp_until_it_is_invalidated(void)
{
	struct pair pair = add_pair(IBV_QPT_RC), other = add_pair(IBV_QPT_RC);
	struct ibv_mr *mr = add_mr(&far, PAGE, ALL_RIGHTS);
	struct ibv_mw_bind_info info = view(mr, OFFSET, 8, REMOTE_RIGHTS | IBV_ACCESS_ZERO_BASED);
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_2);
	struct ibv_wc wc;

	expect_ok(run_bind(pair.far, mw, info));
	expect_bind_error(other, run_bind(other.far, mw, info));
	expect_denial(other, write_through(other, mw->rkey, 0, 8));
	expect(send_invalidation(other, mw->rkey) != IBV_WC_SUCCESS);
	expect(next_wc(far.cq).status != IBV_WC_SUCCESS);
	expect_ok(run_rdma(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, piece(near.mr, 0, 8),
			   mw->rkey, 0));
	expect_equal(*(uint64_t *)(mr->addr + OFFSET), 1);
	expect_equal(ibv_dereg_mr(mr), EBUSY);

	expect_ok(send_invalidation(pair, mw->rkey));
	wc = next_wc(far.cq);
	expect(wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == mw->rkey);
	expect_denial(pair, write_through(pair, mw->rkey, 0, 8));

	expect_ok(run_bind(pair.far, mw, info));
	expect_ok(write_through(pair, mw->rkey, 0, 8));
	expect_ok(run_invalidation(pair.far, mw->rkey));
	expect_denial(pair, write_through(pair, mw->rkey, 0, 8));
	expect_ok(ibv_dereg_mr(mr));
}

static void window_outlives_its_qp_without_serving_another(void)
{
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_2);
	struct pair pair = add_pair(IBV_QPT_RC);

	expect_ok(run_bind(pair.far, mw, view(far.mr, 0, PAGE, REMOTE_RIGHTS)));
	expect_ok(ibv_destroy_qp(pair.far));
	pair = add_pair(IBV_QPT_RC);
	expect_denial(pair, write_through(pair, mw->rkey, address(far.mr, 0), 1));
	expect_equal(ibv_dereg_mr(far.mr), EBUSY);
	expect_ok(ibv_dealloc_mw(mw));
	expect_ok(ibv_dereg_mr(far.mr));
}

static int configure_over(struct ibv_qp *qp, struct rsigdv_mkey *key, struct ibv_mr *mr)
{
	return post_configure(qp, key->lkey, IBV_ACCESS_REMOTE_READ, piece(mr, 0, BLOCK));
}

static int read_key(struct pair pair, uint32_t rkey)
{
	return run_rdma(pair.near, IBV_WR_RDMA_READ, piece(near.mr, 0, WIRE_BLOCK), rkey, 0);
}

static void key_holds_the_mr_of_its_last_configuration(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct rsigdv_mkey *key = add_key(&far);
	uint32_t rkey = key->rkey;
	struct ibv_mr *mrs[3];

	for (size_t i = 0; i < ARRAY_LENGTH(mrs); i++) {
		mrs[i] = add_mr(&far, PAGE, 0);
		fill(mrs[i]->addr, BLOCK, i);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(mrs); i++) {
		expect_ok(configure_over(pair.far, key, mrs[i]));
		expect_ok(next_wc(far.cq).status);
		expect_equal(ibv_dereg_mr(mrs[i]), EBUSY);
		expect_ok(i && ibv_dereg_mr(mrs[i - 1]));
		expect_ok(read_key(pair, rkey));
		expect(is_filled(near.mr->addr, BLOCK, i));
	}
	expect_ok(rsigdv_destroy_mkey(key));
	expect_ok(ibv_dereg_mr(mrs[2]));
	expect_denial(pair, read_key(pair, rkey));
}

static void invalidation_releases_a_flushed_configuration(void)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct rsigdv_mkey *key = add_key(&far);

	expect_ok(move_to(pair.far, IBV_QPS_SQD));
	expect_ok(configure_over(pair.far, key, far.mr));
	expect_equal(ibv_dereg_mr(far.mr), EBUSY);
	expect_ok(move_to(pair.far, IBV_QPS_ERR));
	expect_failure(pair, next_wc(far.cq).status, IBV_WC_WR_FLUSH_ERR);
	expect_ok(run_invalidation(pair.far, key->lkey));
	expect_ok(ibv_dereg_mr(far.mr));
}

static void refused_configuration_leaves_the_queued_one_alone(void)
{
	struct ibv_mr *mr = add_mr(&far, PAGE, 0);
	struct pair pair = add_pair(IBV_QPT_RC);
	struct rsigdv_mkey *key = add_key(&far);

	fill(far.mr->addr, BLOCK, 1);
	expect_ok(move_to(pair.far, IBV_QPS_SQD));
	expect_ok(configure_over(pair.far, key, far.mr));
	expect(configure_over(add_qp(&far, IBV_QPT_RC), key, mr));
	expect_equal(configure_over(pair.far, key, mr), EBUSY);
	expect_ok(ibv_dereg_mr(mr));
	expect_ok(move_to(pair.far, IBV_QPS_RTS));
	expect_ok(next_wc(far.cq).status);
	expect_ok(read_key(pair, key->rkey));
	expect(is_filled(near.mr->addr, BLOCK, 1));
}

/* One chunk is mapped over and over, and another lies beyond 4 GiB. */
static void mr_reaches_beyond_4_gib(void)
{
	const size_t chunk = 16 << 20, limit = 4ull << 30, size = limit + chunk;
	char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_1);
	struct pair pair = add_pair(IBV_QPT_RC);
	int file = memfd_create("chunks", 0);
	struct ibv_mr *mr;

	expect(start != MAP_FAILED && file >= 0 && !ftruncate(file, 2 * chunk));
	for (size_t at = 0; at < size; at += chunk)
		expect(mmap(start + at, chunk, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
			    at < limit ? 0 : chunk) != MAP_FAILED);
	mr = ibv_reg_mr(far.pd, start, size, ALL_RIGHTS);
	expect(mr);

	fill(near.mr->addr, PAGE, 1);
	expect_ok(write_through(pair, mr->rkey, address(mr, limit - OFFSET), PAGE));
	expect(is_filled(start + limit - OFFSET, PAGE, 1));
	expect_ok(run_bind(pair.far, mw, view(mr, 0, size, REMOTE_RIGHTS)));
	expect_ok(write_through(pair, mw->rkey, address(mr, size - PAGE), PAGE));
	expect(is_filled(start + size - PAGE, PAGE, 1) && is_zero(start, chunk - OFFSET));
	expect_denial(pair, write_through(pair, mr->rkey, address(mr, size - 1), 2));
}

const struct test_case memory_cases[] = {
	CASE("memory", window_keeps_to_its_bounds_and_rights),
	CASE("memory", bind_needs_a_suitable_mr),
	CASE("memory", type_1_window_serves_its_pd_until_it_is_rebound),
	CASE("memory", type_2_window_serves_its_qp_until_it_is_invalidated),
	CASE("memory", window_outlives_its_qp_without_serving_another),
	CASE("memory", key_holds_the_mr_of_its_last_configuration),
	CASE("memory", invalidation_releases_a_flushed_configuration),
	CASE("memory", refused_configuration_leaves_the_queued_one_alone),
	CASE("huge", mr_reaches_beyond_4_gib),
	{}
};
