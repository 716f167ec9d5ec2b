// SPDX-License-Identifier: GPL-2.0
/*
 * All pairs. A scenario has one value on each axis, and scenarios are generated
 * until every two values that can meet have met in one that passed. Opcode, role
 * and layout form a single axis, so each value meets each combination of them.
 */
#include "groups.h"
#include "rig.h"

#define NO_VALUE	(-1)

/* The axes that each domain has. */
enum { INTERVAL, GUARD, SEED, REF_TAG, APP_TAG, APP_MASK, ESCAPES, DOMAIN_AXES };

enum {
	SETTING,
	MEM,
	WIRE = MEM + DOMAIN_AXES,
	CHECK_MASK = WIRE + DOMAIN_AXES,
	DAMAGE, POSITION, SPLIT, FRAMING, MTU, DIRECT, AXES
};

static const u16 intervals[] = { 512, 520, 4096, 4160 };
static const u16 app_tags[] = { 0, SOME_APP_TAG, U16_MAX };
static const u16 app_masks[] = { 0, 0x0ff0, U16_MAX };
static const u8 check_masks[] = {
	0, CHECK_ALL, IB_SIG_CHECK_GUARD, IB_SIG_CHECK_APPTAG, IB_SIG_CHECK_REFTAG,
	BIT(0), BIT(1), BIT(2), BIT(3), BIT(4), BIT(5), BIT(6), BIT(7),
};

static const struct {
	u32	first;
	bool	remap;
} ref_tags[] = {
	{ SOME_LBA, true },	/* type 1 */
	{ TYPE_2_REF_TAG, true },	/* type 2 */
	{ U32_MAX - 1, true },	/* either, wrapping */
	{ U32_MAX, false },	/* type 3 */
	{ SOME_LBA, false },	/* type 3, and copied to or from type 1 */
};

static const struct damage damages[] = {
	{},
	{ .flip_data = true },
	{ .flip_data = true, .set_tuple = APP_TAG_BITS },
	{ .flip_data = true, .set_tuple = REF_TAG_BITS },
	{ .flip_data = true, .set_tuple = APP_TAG_BITS | REF_TAG_BITS },
	{ .flip_tuple = BIT_ULL(0) }, { .flip_tuple = BIT_ULL(9) },
	{ .flip_tuple = BIT_ULL(18) }, { .flip_tuple = BIT_ULL(27) },
	{ .flip_tuple = BIT_ULL(36) }, { .flip_tuple = BIT_ULL(45) },
	{ .flip_tuple = BIT_ULL(54) }, { .flip_tuple = BIT_ULL(63) },
};

static const int domain_axis_sizes[DOMAIN_AXES] = {
	[INTERVAL] = ARRAY_SIZE(intervals),
	[GUARD] = 2,
	[SEED] = 2,
	[REF_TAG] = ARRAY_SIZE(ref_tags),
	[APP_TAG] = ARRAY_SIZE(app_tags),
	[APP_MASK] = ARRAY_SIZE(app_masks),
	[ESCAPES] = 4,
};

static const int other_axis_sizes[AXES] = {
	[SETTING] = SETTINGS,
	[CHECK_MASK] = ARRAY_SIZE(check_masks),
	[DAMAGE] = ARRAY_SIZE(damages),
	[POSITION] = POSITIONS,
	[SPLIT] = RAGGED_ENTRIES + 1,
	[FRAMING] = FROM_A_LATER_BLOCK + 1,
	[MTU] = IB_MTU_4096 - IB_MTU_256 + 1,
	[DIRECT] = 2,
};

/* Bit w of met[a][v][b]: value v of axis a has passed with value w of axis b. */
static u32 met[AXES][SETTINGS][AXES];
static_assert(BITS_PER_TYPE(u32) >= SETTINGS);

static unsigned int scenarios_passed;
/* Nothing documents how a card takes a message that starts out of step. */
static bool any_offset;

static int size_of(int axis)
{
	if (axis >= MEM && axis < CHECK_MASK)
		return domain_axis_sizes[(axis - MEM) % DOMAIN_AXES];
	return other_axis_sizes[axis];
}

/* The values of @axis that mean something in @setting, as bits. */
static u32 possible(int setting, int axis)
{
	int path = setting / LAYOUTS, layout = setting % LAYOUTS;
	u32 all = GENMASK(size_of(axis) - 1, 0);

	switch (axis) {
	case SETTING:
		return BIT(setting);
	case MEM ... WIRE - 1:
		return layouts[layout].in_memory ? all : 0;
	case WIRE ... CHECK_MASK - 1:
		return layouts[layout].on_wire ? all : 0;
	case DAMAGE:
	case POSITION:
		return input_has_tuples(path, layout) ? all : 0;
	case FRAMING:
		if (!uses_lkey(&paths[path]))
			all &= ~BIT(BEHIND_A_HEADER);
		if (!any_offset)
			all &= ~(BIT(CUT_INSIDE_A_TUPLE) | BIT(FROM_A_LATER_BLOCK));
		return all;
	case DIRECT:
		/* ib_map_mr_sg_pi() knows no software path. */
		return subject.software ? BIT(false) : all;
	case MTU:
		return GENMASK(subject.max_mtu - IB_MTU_256, 0);
	default:
		return all;
	}
}

/* Starts @values with a pair that is possible in @setting and has not met yet. */
static bool pick_new_pair(int setting, int *values)
{
	for (int axis = 0; axis < AXES; axis++)
		values[axis] = NO_VALUE;
	values[SETTING] = setting;

	for (int a = 0; a < AXES; a++) {
		unsigned long candidates = possible(setting, a), value;

		for_each_set_bit(value, &candidates, SETTINGS) {
			for (int b = a + 1; b < AXES; b++) {
				u32 missing = possible(setting, b) & ~met[a][value][b];

				if (missing) {
					values[a] = value;
					values[b] = __ffs(missing);
					return true;
				}
			}
		}
	}
	return false;
}

static int new_pairs_with(const int *values, int axis, int value)
{
	int count = 0;

	for (int other = 0; other < AXES; other++)
		if (values[other] != NO_VALUE)
			count += !(met[axis][value][other] & BIT(values[other]));
	return count;
}

/* Gives each open axis the value that makes the most new pairs. */
static void complete_greedily(int *values)
{
	for (int axis = 0; axis < AXES; axis++) {
		int count = size_of(axis), first = random_below(count);
		int best = NO_VALUE, most = -1;

		if (values[axis] != NO_VALUE)
			continue;
		/* Fields are copied only between equal intervals, so those win a tie. */
		if (axis == WIRE + INTERVAL && values[MEM + INTERVAL] != NO_VALUE &&
		    random_below(4))
			first = values[MEM + INTERVAL];

		for (int i = 0; i < count; i++) {
			int value = (first + i) % count, gain = new_pairs_with(values, axis, value);

			if (possible(values[SETTING], axis) & BIT(value) && gain > most) {
				best = value;
				most = gain;
			}
		}
		values[axis] = best;
	}
}

static void fill_domain(struct ib_sig_domain *domain, const int *values)
{
	if (domain->sig_type == IB_SIG_TYPE_NONE)
		return;
	domain->sig.dif = (struct ib_t10_dif_domain){
		.pi_interval = intervals[values[INTERVAL]],
		.bg_type = values[GUARD] ? IB_T10DIF_CSUM : IB_T10DIF_CRC,
		.bg = values[SEED] ? U16_MAX : 0,
		.ref_tag = ref_tags[values[REF_TAG]].first,
		.ref_remap = ref_tags[values[REF_TAG]].remap,
		.app_tag = app_tags[values[APP_TAG]],
		.apptag_check_mask = app_masks[values[APP_MASK]],
		.app_escape = values[ESCAPES] & 1,
		.ref_escape = values[ESCAPES] & 2,
	};
}

static struct scenario scenario_of(const int *values)
{
	struct scenario scenario = basic_scenario(values[SETTING] / LAYOUTS,
						  values[SETTING] % LAYOUTS);

	fill_domain(&scenario.attrs.mem, values + MEM);
	fill_domain(&scenario.attrs.wire, values + WIRE);
	scenario.attrs.check_mask = check_masks[values[CHECK_MASK]];
	if (values[DAMAGE] != NO_VALUE)
		scenario.damage[values[POSITION]] = damages[values[DAMAGE]];
	scenario.split = values[SPLIT];
	scenario.framing = values[FRAMING];
	scenario.mtu = IB_MTU_256 + values[MTU];
	scenario.direct = values[DIRECT];
	return scenario;
}

static void record_pass(const int *values)
{
	for (int a = 0; a < AXES; a++)
		for (int b = 0; b < AXES; b++)
			if (values[a] != NO_VALUE && values[b] != NO_VALUE)
				met[a][values[a]][b] |= BIT(values[b]);
	scenarios_passed++;
}

static void cover_setting(const void *arg)
{
	struct rig *rig = new_large_rig();
	int values[AXES];

	check(pick_new_pair((long)arg, values), "there is nothing to run");
	do {
		struct scenario scenario;

		complete_greedily(values);
		scenario = scenario_of(values);
		doing_scenario(&scenario);
		rig_run(rig, &scenario);
		record_pass(values);
	} while (pick_new_pair((long)arg, values));
}

/* The values of axis @b that some setting allows beside @value of axis @a. */
static u32 feasible_partners(int a, int value, int b)
{
	u32 partners = 0;

	for (int setting = 0; setting < SETTINGS; setting++)
		if (possible(setting, a) & BIT(value))
			partners |= possible(setting, b);
	return partners;
}

static void every_pair_has_passed(const void *unused)
{
	unsigned int feasible = 0, covered = 0;

	need_signatures();
	for (int a = 0; a < AXES; a++) {
		for (int value = 0; value < size_of(a); value++) {
			for (int b = a + 1; b < AXES; b++) {
				u32 partners = feasible_partners(a, value, b);

				feasible += hweight32(partners);
				covered += hweight32(partners & met[a][value][b]);
			}
		}
	}
	report("  # %u of %u feasible pairs passed, in %u transfers",
	       covered, feasible, scenarios_passed);
	check_equal(covered, feasible);
}

static void all_settings(void)
{
	for (long setting = 0; setting < SETTINGS; setting++)
		run_case(cover_setting, (void *)setting, "%s, %s",
			 paths[setting / LAYOUTS].name, layouts[setting % LAYOUTS].name);
	run_case(every_pair_has_passed, NULL, "every feasible pair has passed");
}

void matrix_cases(void)
{
	any_offset = false;
	all_settings();
}

/* After matrix_cases(), only the pairs with an offset are left to run. */
void rsig_matrix_cases(void)
{
	any_offset = true;
	all_settings();
}
