// SPDX-License-Identifier: GPL-2.0
/* Each format to each other, with everything else that the subject offers drawn at random. */
#include <linux/lcm.h>

#include "groups.h"
#include "rig.h"

/* What 512 or 4160 and 520 have in common. Larger units have cases of their own. */
#define MAX_UNIT	(64 * 520)

static u32 random_block_size(void)
{
	int size;

	do {
		/* Small blocks put the most tuples into the fewest bytes. */
		size = random_below(one_in(3) ? BLOCK_SIZES : 2);
	} while (!(subject.caps.block_sizes & BIT(size)));
	return block_sizes[size];
}

static u64 random_mask(bool any_bits)
{
	u64 bits = random_bits();

	if (!one_in(3))
		return one_in(6) ? 0 : U64_MAX;
	return any_bits ? bits : (bits & REPEAT_BYTE(1)) * U8_MAX;
}

static void set_extra(struct ib_sig_domain_ex *domain, size_t extra)
{
	domain->meta_size = extra || one_in(2) ? tuple_size(domain) + extra : 0;
}

static bool takes_storage_bits(int format, u8 bits)
{
	return formats[format].min_storage_bits <= bits && bits <= max_storage_bits(format);
}

static struct ib_sig_domain_ex random_domain(int format)
{
	static const u16 app_tags[] = { 0, SOME_APP_TAG, SOME_APP_TAG, U16_MAX };
	static const u64 ref_tags[] = { WIDE_LBA, SOME_LBA, U32_MAX - 1, U64_MAX - 1, U64_MAX };
	bool any_bits = subject.caps.features & IB_SIG_CAP_BIT_MASKS;
	struct ib_sig_domain_ex domain = { .format = format };

	/* Nothing else counts in a domain without tuples. */
	if (!has_tuples(&domain)) {
		fill_random(&domain, sizeof(domain));
		domain.format = format;
		return domain;
	}
	domain.flags = random_below(IB_SIG_TUPLE_FIRST << 1);
	domain.block_size = random_block_size();
	set_extra(&domain, subject.caps.max_meta_size >= MAX_METADATA && one_in(2) ?
			   1 + random_below(MAX_METADATA - tuple_size(&domain)) : 0);
	domain.app_tag = any_of(app_tags);
	do {
		domain.storage_tag_bits = one_in(2) ? 16 * random_below(5) : random_below(65);
	} while (!takes_storage_bits(format, domain.storage_tag_bits));
	domain.storage_tag = one_in(4) ? U64_MAX : random_bits();
	domain.ref_tag = any_of(ref_tags);
	domain.check.guard = random_mask(any_bits);
	domain.check.app_tag = random_mask(true);
	domain.check.storage_tag = random_mask(true);
	domain.check.ref_tag = random_mask(any_bits);
	return domain;
}

/* Two domains that were drawn apart would hardly ever have anything to copy. */
static void bring_closer(struct ib_sig_attrs_ex *attrs)
{
	struct ib_sig_domain_ex *mem = &attrs->mem, *wire = &attrs->wire;

	if (!one_in(4) || lcm(mem->block_size, wire->block_size) > MAX_UNIT)
		wire->block_size = mem->block_size;
	if (one_in(2) && tuple_size(wire) + extra_size(mem) <= MAX_METADATA)
		set_extra(wire, extra_size(mem));
	if (!one_in(3) && takes_storage_bits(wire->format, mem->storage_tag_bits))
		wire->storage_tag_bits = mem->storage_tag_bits;
	if (one_in(2))
		wire->flags = mem->flags;
	if (!one_in(3))
		wire->app_tag = mem->app_tag;
	if (!one_in(3))
		wire->storage_tag = mem->storage_tag;
	if (!one_in(3))
		wire->ref_tag = mem->ref_tag;
	if (!(subject.caps.features & IB_SIG_CAP_BIT_MASKS)) {
		wire->check.guard = mem->check.guard;
		wire->check.ref_tag = mem->check.ref_tag;
	}

	if (subject.caps.features & IB_SIG_CAP_COPY_MASK && one_in(3) &&
	    mem->block_size == wire->block_size && same_shape(mem, wire)) {
		attrs->flags = IB_SIG_COPY_MASK;
		attrs->copy_mask = one_in(4) ? U16_MAX : random_bits();
	}
}

static struct damage random_damage(const struct ib_sig_domain_ex *in)
{
	u128 tags = tuple_bits(in) & ~field_bits(in, IB_SIG_FIELD_GUARD);

	switch (random_below(6)) {
	case 0:
		return (struct damage){ .flip_data = true };
	case 1:
		return (struct damage){ .flip_extra = true };
	case 2:
		return (struct damage){
			.flip_data = true,
			.set_tuple = one_in(2) ? tags : field_bits(in, IB_SIG_FIELD_APP_TAG),
		};
	default:
		return (struct damage){
			.flip_tuple = (u128)1 << random_below(tuple_size(in) * BITS_PER_BYTE),
		};
	}
}

static enum framing random_framing(const struct data_path *path)
{
	enum framing framing;

	/* Nothing documents how a card takes a message that starts out of step. */
	do {
		framing = random_below((subject.pin_rsig ? CUT_ANYWHERE : BEHIND_A_HEADER) + 1);
	} while (framing == BEHIND_A_HEADER && !uses_lkey(path));
	return framing;
}

static struct scenario random_scenario(int path, int from, int to)
{
	struct scenario scenario = { .path = &paths[path], .extended = true };
	struct ib_sig_domain_ex *in = input_domain(&scenario);

	*in = random_domain(from);
	*output_domain(&scenario) = random_domain(to);
	if (from != IB_SIG_FORMAT_NONE && to != IB_SIG_FORMAT_NONE)
		bring_closer(&scenario.formats);
	for (int position = 0; has_tuples(in) && position < POSITIONS; position++)
		if (one_in(2))
			scenario.damage[position] = random_damage(in);

	scenario.interleaved = has_tuples(&scenario.formats.mem) && one_in(2);
	scenario.split = one_in(2) ? RANDOM_ENTRIES : random_below(RANDOM_ENTRIES);
	scenario.framing = random_framing(scenario.path);
	scenario.mtu = IB_MTU_256 + random_below(subject.max_mtu - IB_MTU_256 + 1);
	return scenario;
}

static bool is_usable(int format)
{
	return format == IB_SIG_FORMAT_NONE || offers_format(format);
}

static void convert_to_each_format(const void *from)
{
	struct rig *rig = new_rig_for(2 * MAX_UNIT, 2 * MAX_UNIT / 512 * MAX_METADATA);

	for (int to = 0; to < FORMATS; to++) {
		/* Only like formats can have every field copied. */
		int count = (to == (long)from ? 3 : 1) * PATHS;

		for (int i = 0; is_usable(to) && i < count; i++) {
			struct scenario scenario = random_scenario(i % PATHS, (long)from, to);

			doing_scenario(&scenario);
			rig_run(rig, &scenario);
		}
	}
}

/* 253 blocks of 512 bytes are 32 of 4048. */
static void convert_4048(const void *unused)
{
	struct rig *rig = new_rig_for(253 * 512, 253 * MAX_METADATA);

	for (int i = 0; i < 4; i++) {
		struct scenario scenario = format_scenario(random_path(i % 2), SEPARATE_AND_WIRE,
							   __fls(subject.caps.formats));

		*input_domain(&scenario) = basic_domain(__ffs(subject.caps.formats));
		(i / 2 ? &scenario.formats.mem : &scenario.formats.wire)->block_size = 4048;
		scenario.split = RANDOM_ENTRIES;
		scenario.damage[MIDDLE_BLOCK].flip_data = true;
		doing_scenario(&scenario);
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, IB_SIG_FIELD_GUARD);
		rig_expect_spoilt_overlap(rig);
	}
}

void conversion_cases(void)
{
	for (long from = 0; from < FORMATS; from++)
		if (is_usable(from))
			run_case(convert_to_each_format, (void *)from, "%s to each format",
				 formats[from].name);
	if (subject.caps.block_sizes & IB_SIG_BLOCK_4048)
		run_case(convert_4048, NULL, "blocks of 4048 to and from those of 512");
}
