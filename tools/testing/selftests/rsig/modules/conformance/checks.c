// SPDX-License-Identifier: GPL-2.0
/*
 * One rule at a time. In the matrix one attribute can hide another; here each
 * case states its outcome itself, which holds the reference to it as well.
 */
#include "groups.h"
#include "rig.h"

static int error_in(u64 bits)
{
	if (bits & GUARD_BITS)
		return IB_SIG_FIELD_GUARD;
	return bits & APP_TAG_BITS ? IB_SIG_FIELD_APP_TAG : IB_SIG_FIELD_REF_TAG;
}

static void each_mask_bit_covers_its_byte(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct damage *damage = &scenario.damage[MIDDLE_BLOCK];
	struct rig *rig = new_rig();

	for (int bit = 0; bit < TUPLE_SIZE; bit++) {
		u64 byte = 0xffULL << (bit * BITS_PER_BYTE);

		doing("check_mask %#lx", BIT(bit));
		scenario.attrs.check_mask = BIT(bit);
		damage->flip_tuple = BIT_ULL(bit * BITS_PER_BYTE + bit);
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, error_in(byte));
		damage->flip_tuple = ~byte;
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, CLEAN);
	}
}

static void each_app_mask_bit_covers_its_bit(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct damage *damage = &scenario.damage[MIDDLE_BLOCK];
	struct rig *rig = new_rig();

	for (int bit = 0; bit < 16; bit++) {
		doing("apptag_check_mask %#lx", BIT(bit));
		input_dif(&scenario)->apptag_check_mask = BIT(bit);
		damage->flip_tuple = FIELD_PREP(APP_TAG_BITS, BIT(bit));
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, IB_SIG_FIELD_APP_TAG);
		damage->flip_tuple ^= APP_TAG_BITS;
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, CLEAN);
	}
}

static void escapes_exempt_tagged_blocks(const void *arg)
{
	static const u64 tags[] = { 0, APP_TAG_BITS, REF_TAG_BITS, APP_TAG_BITS | REF_TAG_BITS };
	static const struct {
		bool	app_escape;
		bool	ref_escape;
		bool	exempts[ARRAY_SIZE(tags)];
	} rules[] = {
		{ false, false, { false, false, false, false } },
		{ true, false, { false, true, false, true } },
		{ false, true, { false, false, false, false } },
		{ true, true, { false, false, false, true } },
	};
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[MIDDLE_BLOCK].flip_data = true;
	for (int rule = 0; rule < ARRAY_SIZE(rules); rule++) {
		input_dif(&scenario)->app_escape = rules[rule].app_escape;
		input_dif(&scenario)->ref_escape = rules[rule].ref_escape;
		for (int tag = 0; tag < ARRAY_SIZE(tags); tag++) {
			doing("rule %d, tags %#llx", rule, tags[tag]);
			scenario.damage[MIDDLE_BLOCK].set_tuple = tags[tag];
			rig_run_expecting(rig, &scenario, MIDDLE_BLOCK,
					  rules[rule].exempts[tag] ? CLEAN : IB_SIG_FIELD_GUARD);
		}
	}
}

static void fields_are_checked_in_order(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[LAST_BLOCK].flip_tuple = U64_MAX;
	rig_run_expecting(rig, &scenario, LAST_BLOCK, IB_SIG_FIELD_GUARD);
	scenario.damage[LAST_BLOCK].flip_tuple = APP_TAG_BITS | REF_TAG_BITS;
	rig_run_expecting(rig, &scenario, LAST_BLOCK, IB_SIG_FIELD_APP_TAG);
}

static void ref_tags_wrap(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	input_dif(&scenario)->ref_tag = U32_MAX - 1;
	output_dif(&scenario)->ref_tag = U32_MAX;
	scenario.damage[LAST_BLOCK].flip_tuple = BIT(31);
	rig_run_expecting(rig, &scenario, LAST_BLOCK, IB_SIG_FIELD_REF_TAG);
	check_equal(rig->verdict.error.expected, rig->damaged_block[LAST_BLOCK] - 2);
}

/* The output differs in the guard, the app tag and the ref tag for bits 0 to 2 of @fields. */
static u64 make_fields_differ(struct scenario *scenario, int fields)
{
	struct ib_t10_dif_domain *out = output_dif(scenario);
	u64 generated = 0;

	if (fields & BIT(0)) {
		out->bg_type = IB_T10DIF_CSUM;
		generated |= GUARD_BITS;
	}
	if (fields & BIT(1)) {
		out->app_tag = 0;
		generated |= APP_TAG_BITS;
	}
	if (fields & BIT(2)) {
		out->ref_tag++;
		generated |= REF_TAG_BITS;
	}
	return generated;
}

/* Every field of a tuple is wrong and unchecked, so only a regenerated one comes out right. */
static void fields_are_copied_or_regenerated(const void *arg)
{
	struct rig *rig = new_rig();

	for (int differing = 0; differing < BIT(3); differing++) {
		struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
		u64 copied = ~make_fields_differ(&scenario, differing);

		doing("tuple bits %#llx to be copied", copied);
		scenario.attrs.check_mask = 0;
		scenario.damage[FIRST_BLOCK].flip_tuple = U64_MAX;
		rig_run_expecting(rig, &scenario, FIRST_BLOCK, CLEAN);
		check_equal(rig_wrong_bits(rig, 0), copied);
	}
}

static void bad_blocks_stay_bad(const void *arg)
{
	static const u64 flips[] = { BIT_ULL(50), BIT_ULL(40), BIT_ULL(20) };
	struct rig *rig = new_rig();

	for (int differing = 0; differing < BIT(3); differing++) {
		for (int i = 0; i < ARRAY_SIZE(flips); i++) {
			struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);

			make_fields_differ(&scenario, differing);
			scenario.damage[MIDDLE_BLOCK].flip_tuple = flips[i];
			doing_scenario(&scenario);
			rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, error_in(flips[i]));
			if (differing)
				rig_expect_spoilt_overlap(rig);
			else
				check_equal(rig_wrong_bits(rig, rig->verdict.block), flips[i]);
		}
	}
}

static void bad_blocks_spoil_their_overlap(const void *arg)
{
	static const u16 intervals[][2] = {
		{ 4096, 512 }, { 512, 4096 }, { 4160, 520 }, { 520, 4160 },
		{ 512, 520 }, { 520, 512 }, { 4160, 512 }, { 512, 4160 },
	};
	struct rig *rig = new_large_rig();

	for (int i = 0; i < ARRAY_SIZE(intervals); i++) {
		struct scenario scenario = basic_scenario((long)arg, i / 2 % 2 ?
							  INTERLEAVED_AND_WIRE : SEPARATE_AND_WIRE);

		input_dif(&scenario)->pi_interval = intervals[i][0];
		output_dif(&scenario)->pi_interval = intervals[i][1];
		scenario.damage[MIDDLE_BLOCK].flip_data = true;
		doing_scenario(&scenario);
		rig_run_expecting(rig, &scenario, MIDDLE_BLOCK, IB_SIG_FIELD_GUARD);
		rig_expect_spoilt_overlap(rig);
	}
}

static void offsets_count_input_blocks(const void *arg)
{
	struct scenario scenario = basic_scenario((long)arg, SEPARATE_AND_WIRE);
	struct rig *rig = new_rig();

	scenario.damage[LAST_BLOCK].flip_data = true;
	for (int turn = 0; turn < 2; turn++) {
		u16 interval = turn ? 4096 : 512;

		doing("an input interval of %u", interval);
		input_dif(&scenario)->pi_interval = interval;
		output_dif(&scenario)->pi_interval = turn ? 512 : 4096;
		rig_run_expecting(rig, &scenario, LAST_BLOCK, IB_SIG_FIELD_GUARD);
		check_equal(rig->verdict.error.offset,
			    (rig->payload.length / interval - 1) * (interval + TUPLE_SIZE));
	}
}

static void on_each_path(void (*body)(const void *arg), const char *name)
{
	for (long path = 0; path < PATHS; path++)
		run_case(body, (void *)path, "%s: %s", paths[path].name, name);
}

void check_cases(void)
{
	on_each_path(each_mask_bit_covers_its_byte, "each check_mask bit covers its byte");
	on_each_path(each_app_mask_bit_covers_its_bit, "each app mask bit covers its bit");
	on_each_path(escapes_exempt_tagged_blocks, "escapes exempt tagged blocks");
	on_each_path(fields_are_checked_in_order, "guard, then app tag, then ref tag");
	on_each_path(ref_tags_wrap, "ref tags wrap");
	on_each_path(fields_are_copied_or_regenerated, "fields are copied or regenerated");
	on_each_path(offsets_count_input_blocks, "offsets count input blocks");
	/* A card may give a bad block a valid tuple. */
	if (!subject.pin_rsig)
		return;
	on_each_path(bad_blocks_stay_bad, "a bad block's tuple is copied whole or spoilt");
	on_each_path(bad_blocks_spoil_their_overlap, "a bad block spoils those that overlap it");
}
