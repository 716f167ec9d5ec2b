// SPDX-License-Identifier: GPL-2.0
/* Each field of the first, a middle and the last block, in each of T10's types. */
#include "groups.h"
#include "rig.h"

/* The verbs have no field for the type. It shows in how the ref tag is used. */
static const struct protection_type {
	const char	*name;
	int		capability;
	u32		ref_tag;
	bool		has_ref_tag;
} types[] = {
	{ "type 1", IB_PROT_T10DIF_TYPE_1, SOME_LBA, true },
	{ "type 2", IB_PROT_T10DIF_TYPE_2, TYPE_2_REF_TAG, true },
	{ "type 3", IB_PROT_T10DIF_TYPE_3, U32_MAX, false },
};

static const struct fault {
	const char	*name;
	struct damage	damage;
	int		error;
} faults[] = {
	{ "nothing", {}, CLEAN },
	{ "data", { .flip_data = true }, IB_SIG_FIELD_GUARD },
	{ "guard", { .flip_tuple = BIT_ULL(50) }, IB_SIG_FIELD_GUARD },
	{ "app tag", { .flip_tuple = BIT_ULL(40) }, IB_SIG_FIELD_APP_TAG },
	{ "ref tag", { .flip_tuple = BIT_ULL(20) }, IB_SIG_FIELD_REF_TAG },
};

struct setting {
	const struct protection_type	*type;
	int				path;
	int				layout;
};

static void apply_type(struct ib_t10_dif_domain *dif, const struct protection_type *type)
{
	dif->ref_tag = type->ref_tag;
	dif->ref_remap = type->has_ref_tag;
	dif->app_escape = true;
	dif->ref_escape = !type->has_ref_tag;
}

static void corrupt_each_field(const void *arg)
{
	const struct setting *setting = arg;
	const struct protection_type *type = setting->type;
	struct scenario clean = basic_scenario(setting->path, setting->layout);
	struct rig *rig = new_rig();

	skip_unless(subject.software || subject.device->attrs.sig_prot_cap & type->capability,
		    "the device lacks this type");
	apply_type(input_dif(&clean), type);
	apply_type(output_dif(&clean), type);
	if (!type->has_ref_tag)
		clean.attrs.check_mask &= ~IB_SIG_CHECK_REFTAG;
	clean.split = RAGGED_ENTRIES;
	if (uses_lkey(clean.path))
		clean.framing = BEHIND_A_HEADER;

	for (int position = 0; position < POSITIONS; position++) {
		for (int i = 0; i < ARRAY_SIZE(faults); i++) {
			const struct fault *fault = &faults[i];
			bool unchecked = fault->error == IB_SIG_FIELD_REF_TAG && !type->has_ref_tag;
			struct scenario scenario = clean;

			unchecked |= !input_has_tuples(setting->path, setting->layout);
			doing("%s damaged in the %s block", fault->name, position_names[position]);
			scenario.damage[position] = fault->damage;
			rig_run_expecting(rig, &scenario, position,
					  unchecked ? CLEAN : fault->error);
		}
	}
}

void corruption_cases(void)
{
	for (int i = 0; i < ARRAY_SIZE(types) * SETTINGS; i++) {
		struct setting setting = {
			.type = &types[i / SETTINGS],
			.path = i % SETTINGS / LAYOUTS,
			.layout = i % LAYOUTS,
		};

		if (input_has_tuples(setting.path, setting.layout))
			run_case(corrupt_each_field, &setting, "%s, %s, %s", setting.type->name,
				 paths[setting.path].name, layouts[setting.layout].name);
	}
}

/* What a peer without signatures sees of them, and can do to them. */
void remote_pi_cases(void)
{
	for (int i = 0; i < SETTINGS; i++) {
		struct setting setting = { &types[0], i / LAYOUTS, i % LAYOUTS };

		if (!uses_lkey(&paths[setting.path]) && layouts[setting.layout].on_wire)
			run_case(corrupt_each_field, &setting, "%s, %s", paths[setting.path].name,
				 layouts[setting.layout].name);
	}
}
