// SPDX-License-Identifier: GPL-2.0
/* Each format against the reference. The far MR mostly holds what the wire carries. */

#include "keyed.h"

/* Where an MR has separate metadata. */
#define PI_OFFSET	(64 << 10)
#define EXTRA		0x5c
#define PLAIN_FORMATS	9

/* The first are one for each kind of tuple, and differ in nothing else. */
static const struct format formats[] = {
	{ "T10", T10_CRC, 8, .block = 512 },
	{ "T10, checksum", IP_CHECKSUM, 8, .block = 512 },
	{ "T10, XOR", WORD_XOR, 8, .block = 512 },
	{ "NVMe 16", T10_CRC, 8, .block = 512, .storage_bits = 13 },
	{ "NVMe 32", CASTAGNOLI_CRC, 16, .block = 512, .storage_bits = 16 },
	{ "NVMe 64", NVME_CRC, 16, .block = 512 },
	{ "CRC32", IEEE_CRC, 4, .block = 512 },
	{ "CRC32C", CASTAGNOLI_CRC, 4, .block = 512 },
	{ "CRC64", NVME_CRC, 8, .block = 512 },

	{ "T10, seeded", T10_CRC, 8, .block = 520, .inverted_seed = true },
	{ "XOR, odd metadata", WORD_XOR, 8, .block = 512, .meta = 11 },
	{ "NVMe 32, first", CASTAGNOLI_CRC, 16, 4160, 64, 64, .tuple_first = true },
	{ "NVMe 64, last", NVME_CRC, 16, .block = 4096, .meta = 128, .storage_bits = 18 },
	{ "NVMe 64, seeded", NVME_CRC, 16, 512, .storage_bits = 48, .inverted_seed = true },
	{ "CRC32, 4048", IEEE_CRC, 4, .block = 4048, .inverted_seed = true },
};

static const enum rsigdv_mkey_err_type errors[] = {
	[GUARD] = RSIGDV_MKEY_SIG_BLOCK_BAD_GUARD,
	[APPLICATION] = RSIGDV_MKEY_SIG_BLOCK_BAD_APPTAG,
	[STORAGE] = RSIGDV_MKEY_SIG_BLOCK_BAD_STORAGETAG,
	[REFERENCE] = RSIGDV_MKEY_SIG_BLOCK_BAD_REFTAG,
};

static uint8_t data[MOST_WIRE], image[MOST_WIRE];

#define for_each_format(each, count) \
	for (const struct format *each = formats; \
	     each < formats + (count) && (subject = each->name); each++)

static void set_up(void)
{
	/* The usual pattern's period is too regular for an XOR. */
	for (size_t i = 0; i < BLOCKS * 4160; i++)
		data[i] = random_below(256);
	set_up_keyed(0, 0);
}

static size_t protect(const struct format *format, void *to, uint8_t extra)
{
	return make_image(format, to, data, BLOCKS * format->block, extra);
}

static struct rsigdv_sig_err transfer(const struct plan *plan, size_t wire_length,
				      enum rsigdv_mkey_err_type type)
{
	expect_ok(configure(&near_keyed, plan));
	move(plan->conf.conf_flags, wire_length);
	return expect_check(&near_keyed, type);
}

/* The catalogue's values for "123456789", and the example in RFC 1071. */
static void reference_has_the_published_values(void)
{
	const uint8_t digits[] = "123456789", words[] = "\x00\x01\xf2\x03\xf4\xf5\xf6\xf7";

	expect_equal(guard_of(T10_CRC, false, digits, 9), 0xd0db);
	expect_equal(guard_of(IEEE_CRC, false, digits, 9), 0xcbf43926);
	expect_equal(guard_of(CASTAGNOLI_CRC, false, digits, 9), 0xe3069283);
	expect_equal(guard_of(NVME_CRC, false, digits, 9), 0xae8b14860a799888);
	expect_equal(guard_of(IP_CHECKSUM, false, words, 8), 0xffff - 0xddf2);
}

static void everything_is_offered(void)
{
	struct rsigdv_sig_caps_ex caps = {};
	uint32_t path = rsigdv_is_supported(near_device) ? RSIGDV_SIG_CAP_PIPELINING :
							   RSIGDV_SIG_CAP_SOFTWARE;

	expect_ok(rsigdv_query_sig_caps(near.context, KEY_FLAGS, &caps));
	expect_equal(caps.sig_caps.block_size, 0x1f);
	expect(caps.sig_caps.block_prot == 7 && caps.sig_caps.t10dif_bg == 7);
	expect(caps.sig_caps.crc_type == 7 && caps.nvmedif_format == 7);
	expect_equal(caps.features, path | RSIGDV_SIG_CAP_STORAGE_TAG | RSIGDV_SIG_CAP_COPY_MASK |
				    RSIGDV_SIG_CAP_BIT_MASKS);
	expect(caps.max_meta_size >= 128);
	caps.comp_mask = 1;
	expect_equal(rsigdv_query_sig_caps(near.context, KEY_FLAGS, &caps), EOPNOTSUPP);
}

static void each_format_is_added_and_stripped(void)
{
	set_up();
	for_each_format(format, ARRAY_LENGTH(formats)) {
		struct ibv_sge memory = piece(near.mr, 1, BLOCKS * format->block);
		size_t length = protect(format, image, 0);

		memcpy(near.mr->addr + 1, data, memory.length);
		transfer(make_plan(NULL, format, OUTGOING, memory), length, RSIGDV_MKEY_NO_ERR);
		expect_ok(memcmp(far.mr->addr, image, length));

		protect(format, far.mr->addr, EXTRA);
		memset(near.mr->addr + 1, 0, memory.length);
		transfer(make_plan(NULL, format, INCOMING, memory), length, RSIGDV_MKEY_NO_ERR);
		expect_ok(memcmp(near.mr->addr + 1, data, memory.length));
	}
}

/* Its highest bit is wrong, which a value that was cut would lose. */
static void expect_caught(const struct format *format, enum field field, uint32_t direction)
{
	const size_t plain = BLOCKS * format->block, whole = BLOCKS * stride_of(format);
	void *source = memcpy((direction == OUTGOING ? near.mr : far.mr)->addr, image, whole);
	uint8_t *tuple = tuple_in(format, source, VICTIM);
	uint64_t good = get_field(format, tuple, field);
	uint64_t bad = good ^ 1ull << (width_of(format, field) - 1);
	struct rsigdv_sig_err err;

	put_field(format, tuple, field, bad);
	if (direction == OUTGOING)
		err = transfer(make_plan(format, NULL, OUTGOING, piece(near.mr, 0, whole)), plain,
			       errors[field]);
	else
		err = transfer(make_plan(NULL, format, INCOMING, piece(near.mr, 0, plain)), whole,
			       errors[field]);
	expect_equal(err.expected_value, field == GUARD ? bad : good);
	expect_equal(err.actual_value, field == GUARD ? good : bad);
	expect_equal(err.offset, VICTIM * stride_of(format));
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
}

static void each_bad_field_is_reported_whole(void)
{
	set_up();
	for_each_format(format, ARRAY_LENGTH(formats)) {
		protect(format, image, EXTRA);
		for (enum field field = 0; field < FIELDS; field++) {
			if (!width_of(format, field))
				continue;
			expect_caught(format, field, OUTGOING);
			expect_caught(format, field, INCOMING);
		}
	}
}

static uint8_t images[PLAIN_FORMATS][BLOCKS * (512 + 16)];

static void expect_conversion(const struct format *mem, const struct format *wire)
{
	const void *in_memory = images[mem - formats], *sent = images[wire - formats];
	struct ibv_sge memory = piece(near.mr, 0, BLOCKS * stride_of(mem));
	size_t length = BLOCKS * stride_of(wire);

	memcpy(near.mr->addr, in_memory, memory.length);
	transfer(make_plan(mem, wire, OUTGOING, memory), length, RSIGDV_MKEY_NO_ERR);
	expect_ok(memcmp(far.mr->addr, sent, length));
	memset(near.mr->addr, 0, memory.length);
	transfer(make_plan(mem, wire, INCOMING, memory), length, RSIGDV_MKEY_NO_ERR);
	expect_ok(memcmp(near.mr->addr, in_memory, memory.length));
}

static void any_format_converts_to_any_other(void)
{
	set_up();
	for_each_format(format, PLAIN_FORMATS)
		protect(format, images[format - formats], 0);
	for_each_format(mem, PLAIN_FORMATS)
		for_each_format(wire, PLAIN_FORMATS)
			expect_conversion(mem, wire);
}

/* As a pattern, it takes one entry of each list however many blocks there are. */
static void long_metadata_reaches_its_own_list(void)
{
	const struct format format = { "long", NVME_CRC, 16, .block = 512, .meta = 64 };
	const struct rsigdv_mr_interleaved pattern[] = {
		{ address(near.mr, 0), format.block, 0, near.mr->lkey },
		{ address(near.mr, PI_OFFSET), format.meta, 0, near.mr->lkey },
	};
	struct plan *plan = make_plan(&format, &format, INCOMING, (struct ibv_sge){});
	const int blocks = 3 * SGES;
	size_t length;

	set_up();
	length = make_image(&format, far.mr->addr, data, blocks * format.block, EXTRA);
	ibv_wr_start(near_keyed.qpx);
	rsigdv_wr_mkey_configure(near_keyed.dv, near_keyed.key, 3, &plan->conf);
	rsigdv_wr_set_mkey_access_flags(near_keyed.dv, plan->access);
	rsigdv_wr_set_mkey_layout_interleaved(near_keyed.dv, blocks, 2, pattern);
	rsigdv_wr_set_mkey_sig_block(near_keyed.dv, &plan->signature);
	expect_ok(ibv_wr_complete(near_keyed.qpx));
	expect(near_keyed.is_software || next_wc(near.cq).status == IBV_WC_SUCCESS);
	move(INCOMING, length);
	expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);

	expect_ok(memcmp(near.mr->addr, data, blocks * format.block));
	for (int i = 0; i < blocks; i++)
		expect_ok(memcmp(near.mr->addr + PI_OFFSET + i * format.meta,
				 far.mr->addr + i * stride_of(&format) + format.block,
				 format.meta));
}

/* Memory's tuples are wrong in every byte, and unchecked. */
static void copy_mask_chooses_bytes(void)
{
	const uint16_t mask = 0x6d35;

	set_up();
	for_each_format(format, PLAIN_FORMATS) {
		size_t length = protect(format, image, 0);
		struct plan *plan = make_plan(format, format, OUTGOING, piece(near.mr, 0, length));

		memcpy(near.mr->addr, image, length);
		for (int i = 0; i < BLOCKS; i++) {
			for (unsigned int byte = 0; byte < format->tuple; byte++) {
				tuple_in(format, near.mr->addr, i)[byte] ^= 0xff;
				if (mask & 0x8000 >> byte)
					tuple_in(format, image, i)[byte] ^= 0xff;
			}
		}
		plan->signature.check_mask = 0;
		plan->signature.flags = RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK;
		plan->signature.comp_mask = RSIGDV_SIG_BLOCK_ATTR_MASK_COPY_MASK_TAIL;
		plan->signature.copy_mask = mask >> 8;
		plan->signature.copy_mask_tail = (uint8_t)mask;
		transfer(plan, length, RSIGDV_MKEY_NO_ERR);
		expect_ok(memcmp(far.mr->addr, image, length));

		plan->signature.wire = NULL;
		expect_equal(configure(&near_keyed, plan), EINVAL);
	}
}

static void flip(const struct format *format, enum field field, uint64_t bits)
{
	uint8_t *tuple = tuple_in(format, far.mr->addr, VICTIM);

	put_field(format, tuple, field, get_field(format, tuple, field) ^ bits);
}

static void masks_say_what_is_compared(void)
{
	const struct format tagged = { "tagged", NVME_CRC, 16, .block = 512, .storage_bits = 20 };
	const struct format bare = { "bare", IEEE_CRC, 4, .block = 512 };
	const uint64_t bits[FIELDS] = { 1ull << 40, 1 << 9, 1 << 17, 1 << 3 };
	struct ibv_sge memory = piece(near.mr, 0, BLOCKS * 512);
	struct plan *plan = make_plan(NULL, &tagged, INCOMING, memory);
	size_t length;

	set_up();
	length = protect(&tagged, far.mr->addr, 0);
	plan->wire.domain.comp_mask = RSIGDV_SIG_BLOCK_DOMAIN_MASK_CHECK;
	plan->wire.domain.check = (struct rsigdv_sig_masks){
		bits[GUARD], bits[STORAGE], bits[REFERENCE], bits[APPLICATION]
	};
	for (enum field field = 0; field < FIELDS; field++)
		flip(&tagged, field, ~bits[field]);
	transfer(plan, length, RSIGDV_MKEY_NO_ERR);
	for (enum field field = FIELDS; field--;) {
		flip(&tagged, field, bits[field]);
		transfer(plan, length, errors[field]);
	}

	plan->wire.domain.comp_mask = 0;
	plan->signature.check_mask = RSIGDV_SIG_MASK_T10DIF_APPTAG;
	transfer(plan, length, errors[APPLICATION]);
	plan->signature.check_mask = RSIGDV_SIG_MASK_T10DIF_REFTAG;
	transfer(plan, length, errors[STORAGE]);

	length = protect(&bare, far.mr->addr, 0);
	flip(&bare, GUARD, 0xff0000);
	plan = make_plan(NULL, &bare, INCOMING, memory);
	plan->signature.check_mask = 0xbf;
	transfer(plan, length, RSIGDV_MKEY_NO_ERR);
	plan->signature.check_mask = 0x40;
	transfer(plan, length, errors[GUARD]);
}

static void wide_escape_needs_every_tag(void)
{
	const struct format format = { "", CASTAGNOLI_CRC, 16, .block = 512, .storage_bits = 32 };
	struct plan *plan = make_plan(NULL, &format, INCOMING, piece(near.mr, 0, BLOCKS * 512));
	uint8_t *tuple = tuple_in(&format, far.mr->addr, VICTIM);
	size_t length;

	set_up();
	length = protect(&format, far.mr->addr, 0);
	plan->wire.nvmedif.flags |= RSIGDV_SIG_NVMEDIF_FLAG_APP_REF_ESCAPE;
	put_field(&format, tuple, APPLICATION, UINT64_MAX);
	put_field(&format, tuple, REFERENCE, UINT64_MAX);
	transfer(plan, length, errors[APPLICATION]);
	put_field(&format, tuple, STORAGE, UINT64_MAX);
	transfer(plan, length, RSIGDV_MKEY_NO_ERR);
}

/* The far end moves its own key's bytes to or from the near key, whose memory is plain. */
static void serve(const struct format *format, uint32_t direction, size_t length)
{
	bool is_read = direction == OUTGOING;
	struct plan *plan;

	plan = make_plan(NULL, format, 0, piece(near.mr, 0, BLOCKS * format->block));
	plan->access = is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
	expect_ok(configure(&near_keyed, plan));
	plan = make_plan(format, format, is_read ? INCOMING : OUTGOING, piece(far.mr, 0, length));
	expect_ok(configure(&far_keyed, plan));
	expect_ok(run_rdma(far_keyed.qp, is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			   start_of(&far_keyed, length), near_keyed.key->rkey, 0));
}

static void peer_with_a_key_agrees(void)
{
	set_up();
	for_each_format(format, ARRAY_LENGTH(formats)) {
		size_t plain = BLOCKS * format->block, length = protect(format, image, 0);

		memcpy(near.mr->addr, data, plain);
		serve(format, OUTGOING, length);
		expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
		expect_check(&far_keyed, RSIGDV_MKEY_NO_ERR);
		expect_ok(memcmp(far.mr->addr, image, length));

		memset(near.mr->addr, 0, plain);
		serve(format, INCOMING, length);
		expect_check(&near_keyed, RSIGDV_MKEY_NO_ERR);
		expect_check(&far_keyed, RSIGDV_MKEY_NO_ERR);
		expect_ok(memcmp(near.mr->addr, data, plain));

		((uint8_t *)far.mr->addr)[VICTIM * stride_of(format) + 77] ^= 4;
		serve(format, INCOMING, length);
		expect_equal(expect_check(&near_keyed, errors[GUARD]).offset,
			     VICTIM * stride_of(format));
		expect_check(&far_keyed, errors[GUARD]);
	}
}

static void impossible_formats_are_refused(void)
{
	struct plan *plan = make_plan(NULL, &nvme_64, OUTGOING, piece(near.mr, 0, BLOCKS * 512));

	set_up();
	plan->wire.nvmedif.sts = 49;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->wire.nvmedif.sts = 15;
	plan->wire.nvmedif.format = RSIGDV_SIG_NVMEDIF_FORMAT_32;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->wire.nvmedif.format = RSIGDV_SIG_NVMEDIF_FORMAT_64 + 1;
	expect_equal(configure(&near_keyed, plan), EOPNOTSUPP);
	plan->wire.nvmedif.format = RSIGDV_SIG_NVMEDIF_FORMAT_64;
	plan->wire.domain.comp_mask = RSIGDV_SIG_BLOCK_DOMAIN_MASK_META;
	plan->wire.domain.meta_size = 15;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->wire.domain.meta_size = 16;
	plan->data.length--;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->data.length++;
	expect_ok(configure(&near_keyed, plan));

	plan->wire.crc = (struct rsigdv_sig_crc){ RSIGDV_SIG_CRC_TYPE_CRC64_XP10, UINT32_MAX };
	plan->wire.domain.sig_type = RSIGDV_SIG_TYPE_CRC;
	plan->wire.domain.sig.crc = &plan->wire.crc;
	expect_equal(configure(&near_keyed, plan), EINVAL);
	plan->wire.crc.type = RSIGDV_SIG_CRC_TYPE_CRC32;
	expect_ok(configure(&near_keyed, plan));
}

static void mlx5_offers_only_t10(void)
{
	struct rsigdv_context older = { .comp_mask = RSIGDV_CONTEXT_MASK_SIGNATURE_OFFLOAD };
	struct rsigdv_sig_caps_ex caps = {};

	expect_ok(rsigdv_query_sig_caps(near.context, KEY_FLAGS, &caps));
	expect_equal(caps.sig_caps.block_size, 0x1f & ~RSIGDV_BLOCK_SIZE_CAP_4048);
	expect_equal(caps.sig_caps.t10dif_bg,
		     RSIGDV_SIG_T10DIF_BG_CAP_CRC | RSIGDV_SIG_T10DIF_BG_CAP_CSUM);
	expect_equal(caps.nvmedif_format, RSIGDV_SIG_NVMEDIF_FORMAT_CAP_16);
	expect(!caps.sig_caps.crc_type && !caps.features && !caps.max_meta_size);
	expect_ok(rsigdv_query_device(near.context, &older));
	expect_ok(memcmp(&older.sig_caps, &caps.sig_caps, sizeof(caps.sig_caps)));
	expect_refusal(try_keyed_qp(&near, IBV_QPT_RC, RSIGDV_QP_CREATE_SIG_PIPELINING),
		       EOPNOTSUPP);
}

/* The log is to name these, in this order. */
static void mlx5_refuses_the_rest(void)
{
	const struct format lacking[] = {
		nvme_64,
		{ "4048", T10_CRC, 8, .block = 4048 },
		{ "metadata", T10_CRC, 8, .block = 512, .meta = 16 },
		{ "storage tag", T10_CRC, 8, .block = 512, .storage_bits = 8 },
	};
	size_t length;
	struct plan *plan;

	set_up();
	for (size_t i = 0; i < ARRAY_LENGTH(lacking); i++) {
		plan = make_plan(NULL, &lacking[i], OUTGOING, piece(near.mr, 0, lacking[i].block));
		expect_equal(configure(&near_keyed, plan), EOPNOTSUPP);
	}
	length = protect(&t10, image, 0);
	plan = make_plan(&t10, &t10, OUTGOING, piece(near.mr, 0, length));
	plan->signature.flags = RSIGDV_SIG_BLOCK_ATTR_FLAG_COPY_MASK;
	expect_equal(configure(&near_keyed, plan), EOPNOTSUPP);
	plan->signature.flags = 0;
	plan->mem.domain.comp_mask = RSIGDV_SIG_BLOCK_DOMAIN_MASK_CHECK;
	plan->mem.domain.check.guard = 1;
	expect_equal(configure(&near_keyed, plan), EOPNOTSUPP);
	expect_caught(&t10, REFERENCE, INCOMING);
}

const struct test_case format_cases[] = {
	CASE("formats", reference_has_the_published_values),
	CASE("formats", everything_is_offered),
	CASE("formats", each_format_is_added_and_stripped),
	CASE("formats", each_bad_field_is_reported_whole),
	CASE("formats", any_format_converts_to_any_other),
	CASE("formats", long_metadata_reaches_its_own_list),
	CASE("formats", copy_mask_chooses_bytes),
	CASE("formats", masks_say_what_is_compared),
	CASE("formats", wide_escape_needs_every_tag),
	CASE("formats", peer_with_a_key_agrees),
	CASE("formats", impossible_formats_are_refused),
	CASE("mlx5", mlx5_offers_only_t10),
	CASE("mlx5", mlx5_refuses_the_rest),
	{}
};
