// SPDX-License-Identifier: GPL-2.0
/* The rules of the software path. The near device may be of any kind. */

#include "keyed.h"

#define SOFTWARE	RSIGDV_MKEY_INIT_ATTR_FLAGS_SOFTWARE
#define BLOCK		512
#define STRIDE		(BLOCK + 16)

static uint8_t data[BLOCKS * BLOCK];

/* The far MR holds good blocks. */
static struct plan *set_up(uint32_t direction)
{
	set_up_keyed(0, SOFTWARE);
	expect(near_keyed.is_software);
	fill(data, sizeof(data), 1);
	make_image(&nvme_64, far.mr->addr, data, sizeof(data), 0);
	return make_plan(NULL, &nvme_64, direction, piece(near.mr, 0, sizeof(data)));
}

static void fetch(size_t offset, uint32_t length)
{
	struct ibv_sge sge = { offset, length, near_keyed.key->lkey };

	expect_ok(run_rdma(near_keyed.qp, IBV_WR_RDMA_READ, sge, far.mr->rkey,
			   address(far.mr, offset)));
}

static void only_the_first_check_stores(void)
{
	expect_ok(configure(&near_keyed, set_up(INCOMING)));
	fetch(STRIDE + 100, (BLOCKS - 1) * STRIDE - 100);
	fetch(0, STRIDE + 100);
	expect(is_zero(near.mr->addr, sizeof(data)));
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
	expect_ok(memcmp(near.mr->addr, data, sizeof(data)));

	memset(near.mr->addr, 0, sizeof(data));
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
	expect(is_zero(near.mr->addr, sizeof(data)));
}

/* The buffer has held good blocks before, which must not pass for new ones. */
static void missing_blocks_are_left_alone_and_partial_ones_torn(void)
{
	struct plan *plan = set_up(INCOMING);
	struct rsigdv_sig_err err;

	expect_ok(configure(&near_keyed, plan));
	move(INCOMING, BLOCKS * STRIDE);
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);

	memset(near.mr->addr, 0, sizeof(data));
	expect_ok(configure(&near_keyed, plan));
	fetch(STRIDE, STRIDE);
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
	expect(is_zero(near.mr->addr, BLOCK) && is_zero(near.mr->addr + 2 * BLOCK, 2 * BLOCK));
	expect_ok(memcmp(near.mr->addr + BLOCK, data + BLOCK, BLOCK));

	expect_ok(configure(&near_keyed, plan));
	fetch(0, VICTIM * STRIDE + 100);
	err = expect_check(&near_keyed, RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD);
	expect(err.offset == VICTIM * STRIDE && !err.actual_value && !err.expected_value);
}

static void overrun_fails_the_check(void)
{
	struct plan *plan = set_up(INCOMING);
	struct rsigdv_mkey_err err;

	plan->data.length = BLOCK;
	expect_ok(configure(&near_keyed, plan));
	fetch(0, 2 * STRIDE);
	expect_equal(rsigdv_mkey_check(near_keyed.key, &err), EOVERFLOW);

	expect_ok(configure(&near_keyed, plan));
	fetch(0, STRIDE);
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
}

static void outgoing_data_is_taken_by_the_configuration(void)
{
	struct plan *plan = set_up(OUTGOING);
	uint8_t *wire = far.mr->addr, image[BLOCKS * STRIDE];

	memcpy(image, wire, sizeof(image));
	memset(wire, 0, sizeof(image));
	memcpy(near.mr->addr, data, sizeof(data));
	ibv_wr_start(near_keyed.qpx);
	add_configuration(&near_keyed, plan);
	memset(near.mr->addr, 0, sizeof(data));
	ibv_wr_rdma_write(near_keyed.qpx, far.mr->rkey, address(far.mr, 0));
	ibv_wr_set_sge(near_keyed.qpx, near_keyed.key->lkey, 0, sizeof(image));
	expect_ok(ibv_wr_complete(near_keyed.qpx));
	expect_equal(next_wc(near.cq).opcode, IBV_WC_RDMA_WRITE);
	expect_ok(memcmp(wire, image, sizeof(image)));

	/* Nothing of that stays behind a shorter one. */
	plan->data.length = BLOCK;
	expect_ok(configure(&near_keyed, plan));
	move(OUTGOING, sizeof(image));
	expect(is_zero(wire + STRIDE, sizeof(image) - STRIDE));
}

static void first_error_outlasts_a_configuration(void)
{
	struct plan *plan;

	set_up(OUTGOING);
	plan = make_plan(&nvme_64, NULL, OUTGOING, piece(near.mr, 0, BLOCKS * STRIDE));
	for (int victim = VICTIM; victim >= 0; victim--) {
		memcpy(near.mr->addr, far.mr->addr, BLOCKS * STRIDE);
		((uint8_t *)near.mr->addr)[victim * STRIDE]++;
		expect_ok(configure(&near_keyed, plan));
	}
	expect_equal(expect_check(&near_keyed, RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD).offset,
		     VICTIM * STRIDE);
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
}

static void configuration_has_one_direction(void)
{
	struct plan *plan = set_up(0);

	plan->access = IBV_ACCESS_LOCAL_WRITE;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->conf.conf_flags = OUTGOING | INCOMING;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->conf.conf_flags = INCOMING;
	expect_ok(configure(&near_keyed, plan));
	plan->access = IBV_ACCESS_REMOTE_READ;
	expect_equal(configure(&near_keyed, plan), EINVAL);

	/* The buffer would start with memory's bytes, and this key's peers may read it. */
	plan->access = IBV_ACCESS_REMOTE_WRITE;
	plan->signature.wire = NULL;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->signature.wire = &plan->wire.domain;

	/* What a peer writes against the direction never reaches memory. */
	plan->conf.conf_flags = OUTGOING;
	expect_ok(configure(&near_keyed, plan));
	expect_ok(run_rdma(far_keyed.qp, IBV_WR_RDMA_WRITE, piece(far.mr, 0, STRIDE),
			   near_keyed.key->rkey, 0));
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
	expect(is_zero(near.mr->addr, sizeof(data)));
}

static void key_keeps_to_its_size_and_rights(void)
{
	struct rsigdv_mkey_init_attr init = { near.pd, KEY_FLAGS | SOFTWARE, 1, 0, 0 };
	struct plan *plan = set_up(OUTGOING);
	uint64_t pinned = pinned_bytes();

	expect_refusal(rsigdv_create_mkey(&init), EINVAL);
	init.max_wire_length = UINT32_MAX;
	expect_refusal(rsigdv_create_mkey(&init), EINVAL);
	init.max_wire_length = BLOCKS * STRIDE - 1;
	init.remote_access = IBV_ACCESS_REMOTE_ATOMIC;
	expect_refusal(rsigdv_create_mkey(&init), EOPNOTSUPP);
	init.remote_access = 0;
	init.create_flags = SOFTWARE;
	expect_refusal(rsigdv_create_mkey(&init), EINVAL);
	init.create_flags = KEY_FLAGS | SOFTWARE | RSIGDV_MKEY_INIT_ATTR_FLAGS_REMOTE_INVALIDATE;
	expect_refusal(rsigdv_create_mkey(&init), EOPNOTSUPP);
	init.create_flags = KEY_FLAGS | SOFTWARE;
	near_keyed.key = rsigdv_create_mkey(&init);
	expect(near_keyed.key);

	expect_equal(configure(&near_keyed, plan), E2BIG);
	plan->data.length -= BLOCK;
	expect_ok(configure(&near_keyed, plan));
	plan->access = IBV_ACCESS_REMOTE_READ;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	expect_equal(run_rdma(far_keyed.qp, IBV_WR_RDMA_READ, piece(far.mr, 0, STRIDE),
			      near_keyed.key->rkey, 0), IBV_WC_REM_ACCESS_ERR);
	expect_ok(rsigdv_destroy_mkey(near_keyed.key));
	expect_equal(pinned_bytes(), pinned);
}

static void begin_with_a_write(void)
{
	ibv_wr_start(near_keyed.qpx);
	ibv_wr_rdma_write(near_keyed.qpx, far.mr->rkey, address(far.mr, 0));
	ibv_wr_set_sge(near_keyed.qpx, near.mr->lkey, address(near.mr, 0), 8);
}

static void bad_configuration_fails_its_whole_batch(void)
{
	struct plan *plan = set_up(OUTGOING);
	struct ibv_qp_ex *qpx = near_keyed.qpx;

	begin_with_a_write();
	rsigdv_wr_mkey_configure(near_keyed.dv, near_keyed.key, 1, NULL);
	expect_equal(ibv_wr_complete(qpx), EINVAL);

	begin_with_a_write();
	rsigdv_wr_set_mkey_access_flags(near_keyed.dv, 0);
	add_configuration(&near_keyed, plan);
	expect_equal(ibv_wr_complete(qpx), EINVAL);

	/* There would be no completion to wait for. */
	begin_with_a_write();
	qpx->wr_flags = IBV_SEND_SIGNALED;
	add_configuration(&near_keyed, plan);
	expect_equal(ibv_wr_complete(qpx), EOPNOTSUPP);

	begin_with_a_write();
	add_configuration(&near_keyed, plan);
	ibv_wr_abort(qpx);
	expect(stays_empty(near.cq));

	qpx->wr_flags = 0;
	begin_with_a_write();
	expect_ok(ibv_wr_complete(qpx));
	expect_ok(next_wc(near.cq).status);
}

static void batches_of_two_qps_keep_their_own_errors(void)
{
	struct plan *plan = set_up(OUTGOING);
	struct keyed first = near_keyed;

	set_up_keyed(0, SOFTWARE);
	ibv_wr_start(first.qpx);
	ibv_wr_start(near_keyed.qpx);
	rsigdv_wr_mkey_configure(first.dv, first.key, 2, NULL);
	add_configuration(&near_keyed, plan);
	rsigdv_wr_set_mkey_access_flags(first.dv, IBV_ACCESS_REMOTE_ATOMIC);
	expect_equal(ibv_wr_complete(first.qpx), EOPNOTSUPP);
	expect_ok(ibv_wr_complete(near_keyed.qpx));
}

static void other_devices_need_a_flag_and_lack_the_rest(void)
{
	struct rsigdv_sig_caps_ex caps = {};
	struct plan *plan = set_up(OUTGOING);

	expect_equal(rsigdv_query_sig_caps(near.context, 0, &caps), EOPNOTSUPP);
	expect_refusal(try_keyed_qp(&near, IBV_QPT_RC, RSIGDV_QP_CREATE_SIG_PIPELINING),
		       EOPNOTSUPP);
	expect_equal(rsigdv_qp_cancel_posted_send_wrs(near_keyed.dv, 0), -EOPNOTSUPP);
	near_keyed.key = far_keyed.key;
	expect_equal(configure(&near_keyed, plan), EINVAL);
}

const struct test_case software_cases[] = {
	CASE("software", only_the_first_check_stores),
	CASE("software", missing_blocks_are_left_alone_and_partial_ones_torn),
	CASE("software", overrun_fails_the_check),
	CASE("software", outgoing_data_is_taken_by_the_configuration),
	CASE("software", first_error_outlasts_a_configuration),
	CASE("software", configuration_has_one_direction),
	CASE("software", key_keeps_to_its_size_and_rights),
	CASE("software", bad_configuration_fails_its_whole_batch),
	CASE("software", batches_of_two_qps_keep_their_own_errors),
	CASE("foreign", other_devices_need_a_flag_and_lack_the_rest),
	{}
};
