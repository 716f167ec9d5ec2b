// SPDX-License-Identifier: GPL-2.0
/* Signature keys and MR counters. The key is over the near MR, and the far one holds the wire. */

#include <endian.h>

#include "test.h"

#define BLOCK		512
#define BLOCKS		4
#define STRIDE		(BLOCK + sizeof(struct tuple))
#define APP_TAG		0xa55a
#define REF_TAG		1000
/* Where the near MR has separate tuples. */
#define PI_OFFSET	65536

struct tuple {
	uint16_t guard;
	uint16_t app_tag;
	uint32_t ref_tag;
};

static struct loop loop;
static struct rsigdv_qp_ex *dv;
static struct rsigdv_mkey *mkey;

static struct rsigdv_sig_t10dif dif = {
	.app_tag = APP_TAG, .ref_tag = REF_TAG, .flags = RSIGDV_SIG_T10DIF_FLAG_REF_REMAP,
};

static struct rsigdv_sig_block_domain domain = { .sig.dif = &dif };
static struct rsigdv_sig_block_attr on_the_wire = { .wire = &domain, .check_mask = 0xff };
static struct rsigdv_sig_block_attr in_both = { &domain, &domain, .check_mask = 0xff };

static uint16_t crc(const uint8_t *block)
{
	uint16_t sum = 0;

	for (int i = 0; i < BLOCK; i++) {
		sum ^= block[i] << 8;
		for (int bit = 0; bit < 8; bit++)
			sum = sum << 1 ^ (sum & 0x8000 ? 0x8bb7 : 0);
	}
	return sum;
}

static uint8_t *wire_block(int i)
{
	return loop.far->addr + i * STRIDE;
}

static struct tuple *wire_tuple(int i)
{
	return (struct tuple *)(wire_block(i) + BLOCK);
}

static void fill_wire(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		memset(wire_block(i), 'a' + i, BLOCK);
		*wire_tuple(i) = (struct tuple){
			htobe16(crc(wire_block(i))), htobe16(APP_TAG), htobe32(REF_TAG + i)
		};
	}
}

static void set_up(uint16_t max_entries)
{
	struct rsigdv_mkey_init_attr attr = {
		pd, RSIGDV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE, .max_entries = max_entries
	};

	loop = make_loop(IBV_QPT_RC, 4);
	dv = rsigdv_qp_ex_from_ibv_qp_ex(loop.qpx);
	mkey = rsigdv_create_mkey(&attr);
	expect(dv && mkey);
	fill_wire();
}

static void begin(uint8_t num_setters)
{
	ibv_wr_start(loop.qpx);
	rsigdv_wr_mkey_configure(dv, mkey, num_setters, NULL);
}

static void run(enum ibv_wc_opcode opcode)
{
	expect_ok(ibv_wr_complete(loop.qpx));
	expect_equal(await(loop.send_cq, IBV_WC_SUCCESS).opcode, opcode);
}

static void finish(void)
{
	run((enum ibv_wc_opcode)RSIGDV_WC_UMR);
}

static void configure_plain_memory(void)
{
	struct ibv_sge data = piece(loop.near, 0, BLOCKS * BLOCK);

	begin(3);
	rsigdv_wr_set_mkey_access_flags(dv, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
	rsigdv_wr_set_mkey_layout_list(dv, 1, &data);
	rsigdv_wr_set_mkey_sig_block(dv, &on_the_wire);
	finish();
}

static void write_to_key(uint32_t length)
{
	ibv_wr_start(loop.qpx);
	ibv_wr_rdma_write(loop.qpx, mkey->rkey, 0);
	ibv_wr_set_sge(loop.qpx, loop.far->lkey, address(loop.far, 0), length);
	run(IBV_WC_RDMA_WRITE);
}

static struct rsigdv_sig_err transfer(enum rsigdv_mkey_err_type type)
{
	struct rsigdv_mkey_err err;

	write_to_key(BLOCKS * STRIDE);
	expect_ok(rsigdv_mkey_check(mkey, &err));
	expect_equal(err.err_type, type);
	return err.err.sig;
}

static void expect_stored(size_t block_stride, size_t first_tuple, size_t tuple_stride)
{
	transfer(RSIGDV_MKEY_NO_ERR);
	for (int i = 0; i < BLOCKS; i++) {
		expect_ok(memcmp(loop.near->addr + i * block_stride, wire_block(i), BLOCK));
		expect_ok(memcmp(loop.near->addr + first_tuple + i * tuple_stride, wire_tuple(i),
				 sizeof(struct tuple)));
	}
	memset(loop.near->addr, 0, BUFFER_SIZE);
}

static void errors_have_the_meanings_of_mlx5dv(void)
{
	struct rsigdv_sig_err err;

	set_up(1);
	configure_plain_memory();
	transfer(RSIGDV_MKEY_NO_ERR);

	wire_tuple(3)->ref_tag = htobe32(7);
	err = transfer(RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG);
	expect(err.expected_value == REF_TAG + 3 && err.actual_value == 7);
	wire_tuple(2)->app_tag ^= htobe16(1);
	err = transfer(RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG);
	expect(err.expected_value == APP_TAG && err.actual_value == (APP_TAG ^ 1));
	wire_block(1)[9]++;
	err = transfer(RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD);
	expect_equal(err.expected_value, be16toh(wire_tuple(1)->guard));
	expect_equal(err.actual_value, crc(wire_block(1)));
	expect_equal(err.offset, STRIDE);
}

static void escape_of_both_tags_stands_alone(void)
{
	set_up(1);
	dif.flags |= RSIGDV_SIG_T10DIF_FLAG_APP_REF_ESCAPE;
	configure_plain_memory();
	wire_tuple(1)->app_tag = UINT16_MAX;
	transfer(RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG);
	wire_tuple(1)->ref_tag = UINT32_MAX;
	transfer(RSIGDV_MKEY_NO_ERR);
}

static int interleave(uint32_t repeats, uint32_t skip)
{
	const struct rsigdv_mr_interleaved pattern[] = {
		{ address(loop.near, 0), BLOCK, skip, loop.near->lkey },
		{ address(loop.near, PI_OFFSET), sizeof(struct tuple), skip, loop.near->lkey },
	};
	int err;

	begin(1);
	rsigdv_wr_set_mkey_layout_interleaved(dv, repeats, 2, pattern);
	err = ibv_wr_complete(loop.qpx);
	if (!err)
		await(loop.send_cq, IBV_WC_SUCCESS);
	return err;
}

/* Only the first configuration has all the setters. */
static void layouts_place_blocks_and_tuples(void)
{
	struct ibv_sge data, pi;

	set_up(BLOCKS);
	data = piece(loop.near, 0, BLOCKS * STRIDE);
	begin(3);
	rsigdv_wr_set_mkey_sig_block(dv, &in_both);
	rsigdv_wr_set_mkey_layout_list(dv, 1, &data);
	rsigdv_wr_set_mkey_access_flags(dv, IBV_ACCESS_REMOTE_WRITE);
	finish();
	expect_stored(STRIDE, BLOCK, STRIDE);

	data.length = BLOCKS * BLOCK;
	pi = piece(loop.near, PI_OFFSET, BLOCKS * sizeof(struct tuple));
	begin(1);
	rsigdv_wr_set_mkey_layout_separate(dv, 1, &data, 1, &pi);
	finish();
	expect_stored(BLOCK, PI_OFFSET, sizeof(struct tuple));

	expect_ok(interleave(100, 0));
	expect_stored(BLOCK, PI_OFFSET, sizeof(struct tuple));
	expect_ok(interleave(BLOCKS, 3));
	expect_stored(BLOCK + 3, PI_OFFSET, sizeof(struct tuple) + 3);
	expect_equal(interleave(BLOCKS + 1, 3), E2BIG);
	expect_equal(interleave(UINT32_MAX, 0), EINVAL);
	expect_equal(interleave(0, 0), EINVAL);
}

static void signature_can_be_reset(void)
{
	struct rsigdv_mkey_conf_attr reset = { RSIGDV_MKEY_CONF_FLAG_RESET_SIG_ATTR, 0 };

	set_up(1);
	configure_plain_memory();
	ibv_wr_start(loop.qpx);
	rsigdv_wr_mkey_configure(dv, mkey, 0, &reset);
	finish();
	write_to_key(BLOCKS * BLOCK);
	expect_ok(memcmp(loop.near->addr, loop.far->addr, BLOCKS * BLOCK));
}

static void expect_refused_signature(int err)
{
	begin(1);
	rsigdv_wr_set_mkey_sig_block(dv, &on_the_wire);
	expect_equal(ibv_wr_complete(loop.qpx), err);
}

static void bad_configurations_are_refused(void)
{
	set_up(1);
	/* It has no layout yet. */
	expect_refused_signature(EINVAL);
	configure_plain_memory();

	for (int announced = 0; announced < 4; announced++) {
		begin(announced);
		rsigdv_wr_set_mkey_access_flags(dv, IBV_ACCESS_REMOTE_WRITE);
		if (announced == 1 || announced == 2)
			rsigdv_wr_set_mkey_access_flags(dv, IBV_ACCESS_REMOTE_WRITE);
		expect_equal(ibv_wr_complete(loop.qpx), EINVAL);
	}
	dif.bg = 1;
	expect_refused_signature(EINVAL);
	domain.block_size = RSIGDV_BLOCK_SIZE_4160 + 1;
	expect_refused_signature(EOPNOTSUPP);
	domain = (struct rsigdv_sig_block_domain){ .sig_type = RSIGDV_SIG_TYPE_NVMEDIF + 1 };
	expect_refused_signature(EOPNOTSUPP);
	on_the_wire = (struct rsigdv_sig_block_attr){
		.flags = RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK << 1
	};
	expect_refused_signature(EOPNOTSUPP);

	expect_empty(loop.send_cq);
	transfer(RSIGDV_MKEY_NO_ERR);
}

static void key_holds_its_mrs_until_it_is_invalidated(void)
{
	set_up(1);
	configure_plain_memory();
	expect_equal(ibv_dereg_mr(loop.near), EBUSY);
	ibv_wr_start(loop.qpx);
	ibv_wr_local_inv(loop.qpx, mkey->lkey);
	run(IBV_WC_LOCAL_INV);
	expect_ok(ibv_dereg_mr(loop.near));
	expect_ok(rsigdv_destroy_mkey(mkey));
}

static void counter_fires_at_its_threshold(void)
{
	struct rsigdv_mr_counter_init_attr attr = { .flags = RSIGDV_MR_COUNT_WRITES };
	struct rsigdv_mr_counts counts = { .bytes = 2 * BLOCKS * STRIDE };
	struct rsigdv_mr_counter *counter;

	set_up(1);
	attr.cq = loop.recv_cq;
	counter = rsigdv_create_mr_counter(context, &attr);
	expect(counter);
	expect_ok(rsigdv_bind_mkey_counter(counter, mkey));
	expect_ok(rsigdv_bind_mr_counter(counter, loop.far));
	expect_equal(rsigdv_bind_mr_counter(counter, loop.far), EBUSY);
	expect_ok(rsigdv_unbind_mr_counter(counter, loop.far));
	expect_ok(rsigdv_arm_mr_counter(counter, &counts, 41));

	configure_plain_memory();
	transfer(RSIGDV_MKEY_NO_ERR);
	expect_empty(attr.cq);
	transfer(RSIGDV_MKEY_NO_ERR);
	expect_equal(await(attr.cq, IBV_WC_SUCCESS).wr_id, 41);

	expect_ok(rsigdv_unbind_mkey_counter(counter, mkey));
	transfer(RSIGDV_MKEY_NO_ERR);
	expect_ok(rsigdv_read_mr_counter(counter, &counts));
	expect(counts.operations == 2 && counts.bytes == 2 * BLOCKS * STRIDE && !counts.errors);

	counts.bytes++;
	expect_ok(rsigdv_arm_mr_counter(counter, &counts, 42));
	expect_ok(rsigdv_destroy_mr_counter(counter));
	expect_equal(await(attr.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 42);
}

/* On any device. */
static void only_rsig_has_direct_verbs(void)
{
	struct rsigdv_mkey_init_attr attr = { .pd = pd, .max_entries = 1 };
	struct rsigdv_context caps = { .comp_mask = UINT64_MAX };

	if (!rsigdv_is_supported(context->device)) {
		expect_equal(rsigdv_query_device(context, &caps), EOPNOTSUPP);
		expect(!rsigdv_create_mkey(&attr) && errno == EOPNOTSUPP);
		return;
	}
	expect_ok(rsigdv_query_device(context, &caps));
	expect_equal(caps.comp_mask,
		     RSIGDV_CONTEXT_MASK_SIGNATURE_OFFLOAD | RSIGDV_CONTEXT_MASK_LIMITS);
	attr.max_entries = caps.limits.max_mkey_entries;
	expect(rsigdv_create_mkey(&attr));
	attr.max_entries++;
	expect(!rsigdv_create_mkey(&attr) && errno == EINVAL);
}

const struct test_case key_cases[] = {
	{ "errors_have_the_meanings_of_mlx5dv", errors_have_the_meanings_of_mlx5dv },
	{ "escape_of_both_tags_stands_alone", escape_of_both_tags_stands_alone },
	{ "layouts_place_blocks_and_tuples", layouts_place_blocks_and_tuples },
	{ "signature_can_be_reset", signature_can_be_reset },
	{ "bad_configurations_are_refused", bad_configurations_are_refused },
	{ "key_holds_its_mrs_until_it_is_invalidated", key_holds_its_mrs_until_it_is_invalidated },
	{ "counter_fires_at_its_threshold", counter_fires_at_its_threshold },
	{ "only_rsig_has_direct_verbs", only_rsig_has_direct_verbs },
	{}
};
