// SPDX-License-Identifier: GPL-2.0
/*
 * The rules of ib_sig_format.h, one at a time, in each format that the subject offers.
 * Each states its outcome itself, which holds the reference to it as well.
 */
#include "groups.h"
#include "rig.h"

static u8 ones(size_t offset)
{
	return U8_MAX;
}

static u8 rising(size_t offset)
{
	return offset;
}

static u8 falling(size_t offset)
{
	return ~offset;
}

/* The NVM Command Set Specification's test cases, for blocks of 4096 bytes. */
static const struct {
	u8	(*pattern)(size_t offset);
	u32	crc_32c;
	u64	crc_64;
} published[] = {
	{ zeros, 0x98f94189, 0x6482d367eb22b64e },
	{ ones, 0x25c1fe13, 0xc0ddba7302eca3ac },
	{ rising, 0x9c71fe32, 0x3e729f5f6750449c },
	{ falling, 0x214941a8, 0x9a2df64b8e9e517e },
};

/*
 * A rule gets a scenario of its own to change. It has the same format in both
 * domains, with everything checked and nothing damaged.
 */

static void run(struct rig *rig, const struct scenario *scenario, int field)
{
	doing_scenario(scenario);
	rig_run_expecting(rig, scenario, MIDDLE_BLOCK, field);
}

static void set_metadata(struct ib_sig_domain_ex *domain, u16 extra, bool tuple_first)
{
	domain->meta_size = tuple_size(domain) + extra;
	domain->flags &= ~IB_SIG_TUPLE_FIRST;
	domain->flags |= tuple_first ? IB_SIG_TUPLE_FIRST : 0;
}

/* The narrowest storage tag, one between, and the widest. False when there are no more. */
static bool set_storage_bits(struct scenario *scenario, int turn)
{
	int format = scenario->formats.mem.format;
	u8 widths[] = { formats[format].min_storage_bits, basic_domain(format).storage_tag_bits,
			max_storage_bits(format) };

	if (turn >= (max_storage_bits(format) ? ARRAY_SIZE(widths) : 1))
		return false;
	scenario->formats.mem.storage_tag_bits = widths[turn];
	scenario->formats.wire.storage_tag_bits = widths[turn];
	return true;
}

static void guards_are_the_published_ones(struct rig *rig, struct scenario *scenario)
{
	const struct ib_sig_domain_ex *out = output_domain(scenario);
	bool is_64 = formats[out->format].algorithm == CRC_64;

	input_domain(scenario)->format = IB_SIG_FORMAT_NONE;
	output_domain(scenario)->block_size = 4096;
	for (int i = 0; i < ARRAY_SIZE(published); i++) {
		scenario->pattern = published[i].pattern;
		run(rig, scenario, CLEAN);
		check_equal(from_field(out, IB_SIG_FIELD_GUARD, rig->conversion.out->tuples[1]),
			    is_64 ? published[i].crc_64 : published[i].crc_32c);
	}
}

static void every_layout_works(struct rig *rig, struct scenario *base)
{
	/* The tuple alone, last and first. Each layout has one with an odd length. */
	int kinds = subject.caps.max_meta_size ? 3 : 1;

	for (int i = 0; i < kinds * LAYOUTS; i++) {
		int path = random_path(base->path->outbound), layout = i % LAYOUTS;
		struct scenario scenario = format_scenario(path, layout, base->formats.mem.format);

		if (i >= LAYOUTS) {
			set_metadata(&scenario.formats.mem, 47 + i % 2, i >= 2 * LAYOUTS);
			set_metadata(&scenario.formats.wire, 47 + i % 2, i >= 2 * LAYOUTS);
		}
		scenario.split = RANDOM_ENTRIES;
		scenario.damage[MIDDLE_BLOCK].flip_data = true;
		run(rig, &scenario, input_has_tuples(path, layout) ? IB_SIG_FIELD_GUARD : CLEAN);
	}
}

static void errors_have_whole_values(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex *in = input_domain(scenario);
	const struct ib_sig_bad_block *error = &rig->verdict.error;

	if (subject.caps.max_meta_size)
		set_metadata(in, 5, false);
	for (int turn = 0; set_storage_bits(scenario, turn); turn++) {
		for (int field = 0; field < FIELDS; field++) {
			unsigned int width = field_width(in, field);
			u64 tags[] = { 0, SOME_APP_TAG, WIDE_STORAGE_TAG, WIDE_LBA };

			if (!width)
				continue;
			scenario->damage[MIDDLE_BLOCK].flip_tuple = to_field(in, field,
									     BIT_ULL(width - 1));
			run(rig, scenario, field);
			check_equal(error->expected ^ error->actual, BIT_ULL(width - 1));
			check_equal(error->offset, rig->verdict.block * (512 + meta_size(in)));
			tags[IB_SIG_FIELD_REF_TAG] += rig->verdict.block;
			if (field != IB_SIG_FIELD_GUARD)
				check_equal(error->expected,
					    tags[field] & GENMASK_ULL(width - 1, 0));
		}
	}
}

static void fields_are_checked_in_order(struct rig *rig, struct scenario *scenario)
{
	const struct ib_sig_domain_ex *in = input_domain(scenario);
	struct damage *damage = &scenario->damage[MIDDLE_BLOCK];

	for (int field = FIELDS - 1; field >= 0; field--) {
		damage->flip_tuple |= field_bits(in, field);
		if (field_width(in, field))
			run(rig, scenario, field);
	}
}

static void masks_cover_their_bits(struct rig *rig, struct scenario *scenario)
{
	int unit = subject.caps.features & IB_SIG_CAP_BIT_MASKS ? 1 : BITS_PER_BYTE;
	const struct ib_sig_domain_ex *in = input_domain(scenario);
	struct damage *damage = &scenario->damage[MIDDLE_BLOCK];

	for (int field = 0; field < FIELDS; field++) {
		unsigned int width = field_width(in, field);
		u64 masks[FIELDS] = {};

		if (!width)
			continue;
		/* In the upper half, which is the one that gets lost. */
		masks[field] = GENMASK_ULL(unit - 1, 0) <<
			       (width - unit * (1 + random_below(width / 2 / unit)));
		scenario->formats.mem.check = (struct ib_sig_masks){
			.guard = masks[IB_SIG_FIELD_GUARD],
			.app_tag = masks[IB_SIG_FIELD_APP_TAG],
			.storage_tag = masks[IB_SIG_FIELD_STORAGE_TAG],
			.ref_tag = masks[IB_SIG_FIELD_REF_TAG],
		};
		scenario->formats.wire.check = scenario->formats.mem.check;

		damage->flip_tuple = to_field(in, field, masks[field]);
		run(rig, scenario, field);
		damage->flip_tuple ^= tuple_bits(in);
		run(rig, scenario, CLEAN);
	}
}

static void escapes_need_all_ones(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex *in = input_domain(scenario);
	struct damage *damage = &scenario->damage[MIDDLE_BLOCK];
	u128 app_tag = field_bits(in, IB_SIG_FIELD_APP_TAG);
	u128 tags = tuple_bits(in) & ~field_bits(in, IB_SIG_FIELD_GUARD);
	/* A bare CRC has no tag that could be all ones. */
	int escaped = tags ? CLEAN : IB_SIG_FIELD_GUARD;

	damage->flip_data = true;
	damage->set_tuple = tags;
	in->flags = IB_SIG_REF_ESCAPE;
	run(rig, scenario, IB_SIG_FIELD_GUARD);
	in->flags = IB_SIG_APP_ESCAPE | IB_SIG_REF_ESCAPE;
	run(rig, scenario, escaped);

	/* Each tag in turn lacks its highest bit. */
	in->app_tag = 0;
	in->storage_tag = 0;
	in->ref_tag = 0;
	for (int field = IB_SIG_FIELD_APP_TAG; field < FIELDS; field++) {
		unsigned int width = field_width(in, field);

		if (!width)
			continue;
		damage->set_tuple = tags & ~to_field(in, field, BIT_ULL(width - 1));
		run(rig, scenario, IB_SIG_FIELD_GUARD);
	}

	in->flags = IB_SIG_APP_ESCAPE;
	damage->set_tuple = app_tag;
	run(rig, scenario, escaped);
}

static void ref_tags_wrap_at_their_width(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex *in = input_domain(scenario), *out = output_domain(scenario);

	in->ref_tag = U64_MAX - 1;
	out->ref_tag = U64_MAX - 2;
	/* A carry would show in its lowest bit. */
	out->storage_tag = 0;
	for (int turn = 0; set_storage_bits(scenario, turn); turn++) {
		run(rig, scenario, CLEAN);
		check_equal(from_field(in, IB_SIG_FIELD_REF_TAG, rig->conversion.in->tuples[2]), 0);
		for (int field = IB_SIG_FIELD_STORAGE_TAG; field < FIELDS; field++)
			check_equal(from_field(out, field, rig->conversion.out->tuples[3]), 0);
	}
}

static void guard_covers_metadata_before_it(struct rig *rig, struct scenario *scenario)
{
	scenario->damage[MIDDLE_BLOCK].flip_extra = true;
	set_metadata(input_domain(scenario), 9, false);
	run(rig, scenario, IB_SIG_FIELD_GUARD);
	set_metadata(input_domain(scenario), 9, true);
	run(rig, scenario, CLEAN);
}

static void metadata_is_copied_or_zeros(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex *in = input_domain(scenario), *out = output_domain(scenario);

	set_metadata(in, 24, false);
	set_metadata(out, 24, true);
	run(rig, scenario, CLEAN);
	check_bytes("the metadata", rig->conversion.out->extra, rig->conversion.in->extra, 4 * 24);
	check(memchr_inv(rig->conversion.out->extra, 0, 24), "the input's metadata is zeros");

	set_metadata(out, 25, false);
	run(rig, scenario, CLEAN);
	check_filled("longer metadata", rig->conversion.out->extra, 0, 4 * 25);

	set_metadata(out, 24, false);
	out->block_size = 4096;
	run(rig, scenario, CLEAN);
	check_filled("a larger block's metadata", rig->conversion.out->extra, 0, 4 * 24);
}

/* Every byte of a tuple is wrong and unchecked, so only a generated one comes out right. */
static u128 copied_bits(struct rig *rig, struct scenario *scenario)
{
	scenario->formats.mem.check = (struct ib_sig_masks){};
	scenario->formats.wire.check = (struct ib_sig_masks){};
	scenario->damage[FIRST_BLOCK].flip_tuple = tuple_bits(input_domain(scenario));
	run(rig, scenario, CLEAN);
	return rig_wrong_bits(rig, 0);
}

static void copy_mask_chooses_bytes(struct rig *rig, struct scenario *scenario)
{
	/* Between them, they tell any two bytes apart. */
	static const u16 masks[] = { 0, 0xaaaa, 0xcccc, 0xf0f0, 0xff00, U16_MAX };
	size_t size = tuple_size(output_domain(scenario));

	scenario->formats.flags = IB_SIG_COPY_MASK;
	for (int i = 0; i < ARRAY_SIZE(masks); i++) {
		u128 copied;

		scenario->formats.copy_mask = masks[i];
		copied = copied_bits(rig, scenario);
		for (int byte = 0; byte < size; byte++)
			check_equal((u8)(copied >> (size - 1 - byte) * BITS_PER_BYTE),
				    masks[i] & BIT(15 - byte) ? U8_MAX : 0);
	}

	/* It means nothing without its flag. */
	scenario->formats.flags = 0;
	scenario->formats.copy_mask = 0x8000;
	check(copied_bits(rig, scenario) == tuple_bits(output_domain(scenario)),
	      "a byte is generated");
}

static void bad_blocks_are_kept_or_spoilt(struct rig *rig, struct scenario *scenario)
{
	static const struct {
		u16	tag;
		u16	mask;
		u16	spoilt;
	} app_tags[] = {
		{ 0xff00, U16_MAX, 0x00ff }, { 0, U16_MAX, 0xbaad }, { 0, 0x0502, 0x4552 },
	};
	struct ib_sig_domain_ex *in = input_domain(scenario), *out = output_domain(scenario);
	u128 flip = to_field(in, IB_SIG_FIELD_GUARD, 1);

	scenario->damage[MIDDLE_BLOCK].flip_tuple = flip;
	run(rig, scenario, IB_SIG_FIELD_GUARD);
	check(rig_wrong_bits(rig, rig->verdict.block) == flip, "the tuple is not the input's");

	*in = basic_domain(in->format == IB_SIG_FORMAT_T10_CRC ? IB_SIG_FORMAT_T10_CSUM :
								 IB_SIG_FORMAT_T10_CRC);
	scenario->damage[MIDDLE_BLOCK] = (struct damage){ .flip_data = true };
	for (int i = 0; i < ARRAY_SIZE(app_tags); i++) {
		u128 tuple;

		out->app_tag = app_tags[i].tag;
		out->check.app_tag = app_tags[i].mask;
		in->check.app_tag = app_tags[i].mask;
		run(rig, scenario, IB_SIG_FIELD_GUARD);
		rig_expect_spoilt_overlap(rig);
		if (!field_width(out, IB_SIG_FIELD_APP_TAG))
			break;
		tuple = rig->conversion.out->tuples[rig->verdict.block];
		check_equal(from_field(out, IB_SIG_FIELD_APP_TAG, tuple), app_tags[i].spoilt);
	}
}

static void core_check_cuts_values(struct rig *rig, struct scenario *scenario)
{
	struct ib_sig_domain_ex *in = input_domain(scenario);
	struct ib_sig_bad_block *want = &rig->verdict.error;

	for (int field = 0; field < FIELDS; field++) {
		struct verdict status;

		if (!field_width(in, field))
			continue;
		scenario->damage[MIDDLE_BLOCK].flip_tuple = field_bits(in, field);
		doing_scenario(scenario);
		rig_transfer(rig, scenario);
		rig_invalidate(rig);
		check_equal(want->field, field);
		if (field == IB_SIG_FIELD_STORAGE_TAG)
			want->field = IB_SIG_FIELD_REF_TAG;
		want->expected = lower_32_bits(want->expected);
		want->actual = lower_32_bits(want->actual);
		status = read_status(rig->mr);
		rig_judge_status(rig, &status);
	}
}

/* What a rule needs. */
#define NVME_GUARD	BIT(0)
#define TAGS		BIT(1)
#define LONG_METADATA	BIT(2)
#define COPY_MASK	BIT(3)
#define PINNED		BIT(4)
#define CORE_CHECK	BIT(5)

static const struct rule {
	const char	*name;
	void		(*hold)(struct rig *rig, struct scenario *scenario);
	u32		needs;
} rules[] = {
	{ "guards are the NVMe specification's", guards_are_the_published_ones, NVME_GUARD },
	{ "inserted, stripped and passed in each layout", every_layout_works },
	{ "each field's error has whole values", errors_have_whole_values },
	{ "fields are checked in order", fields_are_checked_in_order, TAGS },
	{ "masks cover their bits", masks_cover_their_bits },
	{ "escapes need all ones", escapes_need_all_ones },
	{ "ref tags wrap at their width", ref_tags_wrap_at_their_width, TAGS },
	{ "the guard covers metadata before it", guard_covers_metadata_before_it, LONG_METADATA },
	{ "other metadata is copied or zeros", metadata_is_copied_or_zeros, LONG_METADATA },
	{ "the copy mask chooses bytes", copy_mask_chooses_bytes, COPY_MASK },
	{ "a bad block's tuple is kept or spoilt", bad_blocks_are_kept_or_spoilt, PINNED },
	{ "the core's check cuts values", core_check_cuts_values, CORE_CHECK },
};

static bool applies(u32 needs, int format)
{
	enum algorithm algorithm = formats[format].algorithm;
	u32 given = (algorithm == CRC_32C || algorithm == CRC_64 ? NVME_GUARD : 0) |
		    (formats[format].tag_bits ? TAGS : 0) |
		    (subject.caps.max_meta_size ? LONG_METADATA : 0) |
		    (subject.caps.features & IB_SIG_CAP_COPY_MASK ? COPY_MASK : 0) |
		    (subject.pin_rsig ? PINNED : 0) | (subject.software ? 0 : CORE_CHECK);

	return offers_format(format) && !(needs & ~given);
}

static struct scenario any_scenario(bool outbound, int format)
{
	int layout = one_in(2) ? SEPARATE_AND_WIRE : INTERLEAVED_AND_WIRE;
	struct scenario scenario = format_scenario(random_path(outbound), layout, format);

	scenario.split = RANDOM_ENTRIES;
	return scenario;
}

struct setting {
	const struct rule	*rule;
	int			format;
};

static void hold_in_both_directions(const void *arg)
{
	const struct setting *setting = arg;
	struct rig *rig = new_rig();

	for (int outbound = 0; outbound < 2; outbound++) {
		struct scenario scenario = any_scenario(outbound, setting->format);

		setting->rule->hold(rig, &scenario);
	}
}

#define GUARD		BIT(IB_SIG_FIELD_GUARD)
#define APP_TAG		BIT(IB_SIG_FIELD_APP_TAG)
#define STORAGE_TAG	BIT(IB_SIG_FIELD_STORAGE_TAG)
#define REF_TAG		BIT(IB_SIG_FIELD_REF_TAG)
#define ALL_TAGS	(APP_TAG | STORAGE_TAG | REF_TAG)
#define DOMAIN(name, bits, ...) \
	{ IB_SIG_FORMAT_##name, .storage_tag_bits = bits, __VA_ARGS__ }

static const struct agreement {
	struct ib_sig_domain_ex	in;
	struct ib_sig_domain_ex	out;
	u32			copied;
} agreements[] = {
	{ DOMAIN(T10_CRC, 8), DOMAIN(T10_XOR, 8), ALL_TAGS },
	{ DOMAIN(T10_CRC, 8), DOMAIN(T10_CRC, 9), GUARD | APP_TAG },
	{ DOMAIN(T10_CRC, 0), DOMAIN(NVME_64, 16), APP_TAG | REF_TAG },
	{ DOMAIN(NVME_64, 32), DOMAIN(NVME_32, 32), APP_TAG | STORAGE_TAG },
	{ DOMAIN(NVME_32, 48), DOMAIN(T10_CSUM, 0), APP_TAG | REF_TAG },
	{ DOMAIN(NVME_64, 16), DOMAIN(CRC64, 0), GUARD },
	{ DOMAIN(CRC32C, 0), DOMAIN(NVME_32, 16), GUARD },
	{ DOMAIN(CRC32, 0), DOMAIN(CRC32C, 0), 0 },
	{ DOMAIN(CRC32, 0), DOMAIN(CRC32, 0, .flags = IB_SIG_INVERT_SEED), 0 },
	{ DOMAIN(T10_XOR, 0), DOMAIN(T10_XOR, 0, .flags = IB_SIG_INVERT_SEED), ALL_TAGS },
	{ DOMAIN(T10_CRC, 0), DOMAIN(T10_CRC, 0, .flags = IB_SIG_INVERT_SEED), GUARD | ALL_TAGS },
	/* Tags differ only within their width. */
	{ DOMAIN(NVME_64, 8), DOMAIN(NVME_64, 8, .storage_tag = BIT(7), .ref_tag = BIT_ULL(39)),
	  GUARD | APP_TAG },
	{ DOMAIN(NVME_64, 8), DOMAIN(NVME_64, 8, .storage_tag = BIT(8), .ref_tag = BIT_ULL(40)),
	  GUARD | ALL_TAGS },
	/* The bytes that the guards cover. */
	{ DOMAIN(NVME_64, 8, .meta_size = 32), DOMAIN(CRC64, 0, .meta_size = 24), GUARD },
	{ DOMAIN(NVME_64, 8, .meta_size = 32), DOMAIN(NVME_64, 8), ALL_TAGS },
	{ DOMAIN(NVME_64, 8, .meta_size = 32), DOMAIN(NVME_64, 8, .meta_size = 33), ALL_TAGS },
	{ DOMAIN(NVME_64, 8, .meta_size = 32),
	  DOMAIN(NVME_64, 8, .meta_size = 32, .flags = IB_SIG_TUPLE_FIRST), ALL_TAGS },
	{ DOMAIN(NVME_64, 8), DOMAIN(NVME_64, 8, .meta_size = 32, .flags = IB_SIG_TUPLE_FIRST),
	  GUARD | ALL_TAGS },
};

static void agreeing_fields_are_copied(const void *unused)
{
	struct rig *rig = new_rig();

	for (int i = 0; i < 2 * ARRAY_SIZE(agreements); i++) {
		const struct agreement *agreement = &agreements[i / 2];
		struct scenario scenario = any_scenario(i % 2, agreement->in.format);
		u128 copied;

		*input_domain(&scenario) = agreement->in;
		*output_domain(&scenario) = agreement->out;
		scenario.formats.mem.block_size = 512;
		scenario.formats.wire.block_size = 512;
		copied = copied_bits(rig, &scenario);
		for (int field = 0; field < FIELDS; field++)
			if (field_width(&agreement->out, field))
				check_equal(!!from_field(&agreement->out, field, copied),
					    !!(agreement->copied & BIT(field)));
	}
}

/* The guard is right and could be copied, but it would hide what the tags told. */
static void dropping_a_bad_tag_spoils(const void *unused)
{
	struct rig *rig = new_rig();

	for (int outbound = 0; outbound < 2; outbound++) {
		struct scenario scenario = any_scenario(outbound, IB_SIG_FORMAT_NVME_64);

		*output_domain(&scenario) = basic_domain(IB_SIG_FORMAT_CRC64);
		scenario.damage[MIDDLE_BLOCK].flip_tuple = 1;
		run(rig, &scenario, IB_SIG_FIELD_REF_TAG);
		rig_expect_spoilt_overlap(rig);
	}
}

void format_cases(void)
{
	known_answer_cases();
	for (int format = 1; format < FORMATS; format++)
		for (int i = 0; i < ARRAY_SIZE(rules); i++)
			if (applies(rules[i].needs, format))
				run_case(hold_in_both_directions,
					 &(struct setting){ &rules[i], format }, "%s: %s",
					 formats[format].name, rules[i].name);
	if (offers_everything())
		run_case(agreeing_fields_are_copied, NULL, "fields that agree are copied");
	if (offers_everything() && subject.pin_rsig)
		run_case(dropping_a_bad_tag_spoils, NULL, "dropping a bad tag spoils the guard");
}
