// SPDX-License-Identifier: GPL-2.0
/* What a program must not reach: others' objects, the kernel's memory, and read-only pages. */

#include <sys/mman.h>

#include "raw.h"

/* Tries each use of a key on the far device. */
static void expect_useless(struct pair pair, uint32_t key, uint64_t at)
{
	const enum ibv_wr_opcode remote_uses[] = {
		IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct ibv_mr forged_mr = {
		.context = far.context, .pd = far.pd, .addr = (void *)at, .lkey = key, .rkey = key,
	};
	struct ibv_mw forged_mw = { far.context, far.pd, key, 0, IBV_MW_TYPE_2 };
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_2);
	struct ibv_sge sge = { at, 8, key }, word = piece(near.mr, 0, 8);

	for (size_t i = 0; i < ARRAY_LENGTH(remote_uses); i++) {
		expect_failure(pair, run_rdma(pair.near, remote_uses[i], word, key, at),
			       IBV_WC_REM_ACCESS_ERR);
		expect_failure(pair, run_rdma(pair.far, remote_uses[i], sge, near.mr->rkey,
					      address(near.mr, PAGE)), IBV_WC_LOC_PROT_ERR);
	}
	expect_ok(try_receive(pair.far, 0, sge));
	post_send(pair.near, 0, word);
	expect_equal(next_wc(near.cq).status, IBV_WC_REM_OP_ERR);
	expect_failure(pair, next_wc(far.cq).status, IBV_WC_LOC_PROT_ERR);

	expect_ok(try_receive(pair.far, 0, piece(far.mr, 0, 8)));
	expect(run(pair.near, (struct ibv_send_wr){
		.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = key,
	}));
	expect_failure(pair, next_wc(far.cq).status == IBV_WC_SUCCESS, false);

	expect_failure(pair, run_invalidation(pair.far, key), IBV_WC_MW_BIND_ERR);
	expect_failure(pair, run_bind(pair.far, mw, view(&forged_mr, 0, 8, IBV_ACCESS_REMOTE_READ)),
		       IBV_WC_MW_BIND_ERR);
	expect_failure(pair, run_bind(pair.far, &forged_mw, view(far.mr, 0, 8, REMOTE_RIGHTS)),
		       IBV_WC_MW_BIND_ERR);
	expect_equal(post_configure(pair.far, key, 0, piece(far.mr, 0, BLOCK)), EINVAL);
	expect_equal(post_configure(pair.far, add_key(&far)->lkey, 0, piece(&forged_mr, 0, BLOCK)),
		     EINVAL);
	expect(is_zero(near.mr->addr, PAGE));
}

static void expect_keys_stay_with(struct end owner)
{
	struct pair pair = add_pair(IBV_QPT_RC);
	struct pair own = { add_qp(&near, IBV_QPT_RC), add_qp(&owner, IBV_QPT_RC) };
	struct ibv_mw *mw = add_window(&owner, IBV_MW_TYPE_1);
	struct rsigdv_mkey *key = add_key(&owner);
	uint64_t start = address(owner.mr, 0);
	struct ibv_sge sge = piece(near.mr, 2 * PAGE, BLOCK);

	connect_pair(own);
	fill(owner.mr->addr, BUFFER_SIZE, 1);
	expect_ok(run_bind(own.far, mw, view(owner.mr, 0, PAGE, REMOTE_RIGHTS)));
	expect_ok(post_configure(own.far, key->lkey, KEY_RIGHTS, piece(owner.mr, 0, BLOCK)));
	expect_ok(next_wc(owner.cq).status);

	expect_useless(pair, owner.mr->lkey, start);
	expect_useless(pair, mw->rkey, start);
	expect_useless(pair, key->lkey, 0);

	expect(is_filled(owner.mr->addr, BUFFER_SIZE, 1));
	expect_ok(run_rdma(own.near, IBV_WR_RDMA_READ, sge, mw->rkey, start));
	expect_ok(run_rdma(own.near, IBV_WR_RDMA_READ, sge, key->rkey, 0));
}

static void keys_of_another_context_are_useless(void)
{
	expect_keys_stay_with(open_end(far_device));
}

static void keys_of_another_pd_are_useless(void)
{
	struct end other = far;

	other.pd = ibv_alloc_pd(far.context);
	expect(other.pd);
	other.mr = add_mr(&other, BUFFER_SIZE, ALL_RIGHTS);
	expect_keys_stay_with(other);
}

/* The owner's handles are above any that the stranger has. */
static void handles_of_another_context_name_nothing(void)
{
	struct end stranger = open_end(near_device);
	struct ibv_qp *datagrams = add_qp(&stranger, IBV_QPT_UD);
	struct rsigdv_mr_counter_init_attr init = { stranger.cq, RSIGDV_MR_COUNT_READS, 0 };
	struct rsigdv_mr_counter *counter = rsigdv_create_mr_counter(stranger.context, &init);
	struct batch batch = {};
	struct pair pair;
	struct ibv_mr mr;

	for (int i = 0; i < 8; i++)
		add_srq(&near, 1);
	pair = add_pair(IBV_QPT_RC);
	append_send(&batch, RSIG_IB_WR_SEND);
	expect_equal(raw_post(stranger.context, UVERBS_OBJECT_QP, RSIG_IB_METHOD_POST_SEND,
			      pair.near->handle, batch.words, &batch), ENOENT);
	batch.ah = add_ah(&near, gid_of("::ffff:233.252.0.1"));
	expect_equal(post_batch(datagrams, &batch), ENOENT);
	mr = *add_mr(&near, PAGE, 0);
	mr.context = stranger.context;
	expect(counter);
	expect_equal(rsigdv_bind_mr_counter(counter, &mr), ENOENT);
	expect_working(pair);
}

/* The caller has found these, and a module is using the far device. */
static void keys_and_addresses_of_the_kernel_are_useless(void)
{
	uint64_t kernel = setting("KERNEL_ADDRESS", 0);
	struct pair pair = add_pair(IBV_QPT_RC);
	struct ibv_cq cq;

	expect(kernel && setting("DMA_KEY", 0) && setting("MODULE_KEY", 0));
	expect_useless(pair, setting("DMA_KEY", 0), kernel);
	expect_useless(pair, setting("MODULE_KEY", 0), 0);
	expect_useless(pair, 0, kernel);

	expect_refusal(ibv_reg_mr(far.pd, (void *)kernel, PAGE, 0), EFAULT);
	expect_equal(try_raw_cq(far.context, 1, (struct rsig_ib_cq){ kernel, 1, 0 }, &cq), EFAULT);
	expect_failure(pair, run_rdma(pair.near, IBV_WR_RDMA_READ, piece(near.mr, 0, 8),
				      far.mr->rkey, kernel), IBV_WC_REM_ACCESS_ERR);

	/* An MR may have any addresses, which still mean its own pages. */
	fill(far.mr->addr, PAGE, 1);
	expect_ok(run_rdma(pair.near, IBV_WR_RDMA_READ, piece(near.mr, 0, PAGE),
			   ibv_reg_mr_iova2(far.pd, far.mr->addr, PAGE, kernel, ALL_RIGHTS)->rkey,
			   kernel));
	expect(is_filled(near.mr->addr, PAGE, 1));
}

static void read_only_pages_stay_unwritten(void)
{
	const int readable = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND;
	struct ibv_mw *mw = add_window(&far, IBV_MW_TYPE_1);
	struct ibv_sge word = piece(near.mr, 0, 8);
	struct pair pair = add_pair(IBV_QPT_RC);
	struct rsigdv_mkey *key = add_key(&far);
	struct ibv_sge keyed = { 0, 8, key->lkey };
	void *page = map_pages(PAGE);
	struct rsig_ib_cq ring = { (uintptr_t)page, 1, 0 };
	struct ibv_mr *mr;
	struct ibv_cq cq;

	fill(page, PAGE, 1);
	expect_ok(mprotect(page, PAGE, PROT_READ));
	expect_refusal(ibv_reg_mr(far.pd, page, PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	expect_refusal(ibv_reg_mr(far.pd, page, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_refusal(ibv_reg_mr(far.pd, page, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	expect_equal(try_raw_cq(far.context, 1, ring, &cq), EFAULT);
	mr = ibv_reg_mr(far.pd, page, PAGE, readable);
	expect(mr);

	expect_failure(pair, run_rdma(pair.near, IBV_WR_RDMA_WRITE, word, mr->rkey, address(mr, 0)),
		       IBV_WC_REM_ACCESS_ERR);
	expect_failure(pair, run_rdma(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, word, mr->rkey,
				      address(mr, 0)), IBV_WC_REM_ACCESS_ERR);
	expect_failure(pair, run_rdma(pair.far, IBV_WR_RDMA_READ, piece(mr, 0, 8), word.lkey,
				      word.addr), IBV_WC_LOC_PROT_ERR);
	expect_failure(pair, run_bind(pair.far, mw, view(mr, 0, PAGE, IBV_ACCESS_REMOTE_WRITE)),
		       IBV_WC_MW_BIND_ERR);
	expect_equal(post_configure(pair.far, key->lkey, IBV_ACCESS_LOCAL_WRITE,
				    piece(mr, 0, BLOCK)), EINVAL);

	expect_ok(post_configure(pair.far, key->lkey, IBV_ACCESS_REMOTE_READ, piece(mr, 0, BLOCK)));
	expect_ok(next_wc(far.cq).status);
	expect_failure(pair, run_rdma(pair.far, IBV_WR_RDMA_READ, keyed, word.lkey, word.addr),
		       IBV_WC_LOC_PROT_ERR);
	expect_ok(run_rdma(pair.near, IBV_WR_RDMA_READ, piece(near.mr, 0, BLOCK), key->rkey, 0));
	expect(is_filled(near.mr->addr, BLOCK, 1) && is_filled(page, PAGE, 1));
}

const struct test_case isolation_cases[] = {
	CASE("isolation", keys_of_another_context_are_useless),
	CASE("isolation", keys_of_another_pd_are_useless),
	CASE("isolation", handles_of_another_context_name_nothing),
	CASE("isolation", read_only_pages_stay_unwritten),
	CASE("kernel", keys_and_addresses_of_the_kernel_are_useless),
	{}
};
